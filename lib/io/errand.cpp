#include <cerrno>

#include <sideband/io/errand.hpp>
#include <sideband/io/retry.hpp>

namespace sideband::io {
namespace {

task<> await_end(const side_thread& thread) {
    co_await retry(thread.descriptor(), interest::read,
                   [&thread] { return status{.error = thread.has_ended() ? 0 : EAGAIN}; });
}

}  // namespace

task<> join(const side_thread& thread, recall& stop) {
    const result<> ended = co_await as_result(await_end(thread));
    if (ended) co_return;
    stop.ask();
    co_await shield(await_end(thread));
}

}  // namespace sideband::io
