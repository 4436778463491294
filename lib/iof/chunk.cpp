#include <algorithm>

#include <sideband/iof/chunk.hpp>

namespace sideband::iof {

bool stream_set::contains(stream which) const noexcept {
    return std::find(members_.begin(), members_.end(), which) != members_.end();
}

stream_set out_and_err() { return {stream::out, stream::err}; }

chunk::chunk(name source, iof::stream which, time_point when, buffer&& contents)
    : source_(source),
      stream_(which),
      when_(when),
      contents_(std::make_shared<const buffer>(std::move(contents))) {}

}  // namespace sideband::iof
