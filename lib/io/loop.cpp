#include <sideband/io/loop.hpp>
#include <sideband/io/timers.hpp>

namespace sideband {

io::loop::loop(const sideband::settings& given) : loop(make_uring_backend(), given) {}

io::loop::loop(std::unique_ptr<io::backend> on, const sideband::settings& given)
    : backend_(std::move(on)), settings_(given), watches_(*backend_), turn_began_(now()) {
    settings_.read_environment(backend_->environment());
    set_levels(*settings_.log);
}

io::loop::~loop() = default;

void io::loop::sleep() {
    if (watches_.empty() && timers_.next_deadline() == never) {
        throw error(errc::deadlock,
                    "every task is waiting, and nothing is left that could wake one");
    }
    watches_.try_armed(timers_.next_deadline());
    turn_began_ = now();
    timers_.expire_until(turn_began_);
}

error detail::timeout_from(const error& cancelled, duration limit) {
    return {errc::timed_out,
            fmt::format("timed out after {}: {}", format_duration(limit), cancelled.what()),
            cancelled.peer()};
}

}  // namespace sideband
