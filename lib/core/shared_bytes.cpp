#include <sideband/core/shared_bytes.hpp>

namespace sideband {

shared_bytes::shared_bytes(buffer&& contents) {
    auto kept = std::make_shared<const buffer>(std::move(contents));
    bytes_ = kept->bytes();
    owner_ = std::move(kept);
}

}  // namespace sideband
