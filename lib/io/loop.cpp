#include <sideband/io/host.hpp>
#include <sideband/io/loop.hpp>
#include <sideband/io/timers.hpp>

namespace sideband {
namespace {

/// Long enough for an answer through shared memory from a process that is running.
constexpr duration memory_spin = std::chrono::microseconds(5);

constexpr std::size_t few_senders = 4;

/// Looking at memory costs far less than reading the clock and asking the kernel.
constexpr int memory_polls_per_look = 64;

}  // namespace

io::loop::loop(const sideband::settings& given) : loop(make_linux_backend(), given) {}

io::loop::loop(std::unique_ptr<io::backend> on, const sideband::settings& given)
    : backend_(std::move(on)), settings_(given), watches_(*backend_), turn_began_(now()) {
    settings_.read_environment(backend_->environment());
    set_levels(*settings_.log);
    backend_->open(*settings_.backend);
    if (const std::error_code refusal = backend_->ring_refusal())
        log(layer::io, log_level::info, "using epoll, for io_uring says: {}", refusal.message());
}

io::loop::~loop() = default;

void io::loop::while_torn_down(const std::function<void()>& action) {
    if (is_stepped_) {
        throw error(errc::not_supported,
                    "cannot make an image of a process whose own main loop drives Sideband's");
    }
    const time_point stopped_at = now();
    watches_.disarm_all();
    backend_->close_down();
    try {
        action();
    } catch (...) {
        backend_->reopen(stopped_at);
        throw;
    }
    backend_->reopen(stopped_at);
}

void io::loop::pause() {
    if (is_paused()) return;
    timers_.hand_over(paused_timers_, duration::zero());
    paused_at_ = now();
    begin_pause();
}

void io::loop::unpause() {
    if (!is_paused()) return;
    paused_timers_.hand_over(timers_, now() - paused_at_);
    end_pause();
}

void io::loop::poll() {
    memory_has_moved_ = false;
    look();
    const duration patience = *settings_.spin;
    if (pollers_.empty()) {
        if (is_idle() && !is_crowded_ && spinner_.should_spin()) spin(patience);
    } else if (patience != duration::zero()) {
        if (is_idle() && spinner_.should_spin()) spin(std::min(patience, memory_spin));
        if (is_idle()) stand_aside();
    }
    while (is_idle()) sleep();
}

time_point io::loop::step() {
    look();
    run_turn();
    memory_has_moved_ = false;
    look();
    if (!is_idle() || !doze()) return time_point::min();
    // A deadline that has passed arms every watch, and waits for none.
    watches_.try_armed(turn_began_);
    const bool is_at_rest = is_idle() && pollers_.empty() && !watches_.has_hot();
    return is_at_rest ? timers_.next_deadline() : time_point::min();
}

/// I/O comes before timers, so that what has happened in time is not called late.
void io::loop::look() {
    const time_point began = turn_began_ = now();
    watches_.try_hot(began, is_crowded_ ? duration::zero() : *settings_.spin);
    // Reading from a crowd must not use up the time slice of the task that receives from it.
    if (watches_.try_armed(time_point::min())) turn_began_ = now();
    poll_memory();
    timers_.expire_until(began);
}

void io::loop::poll_memory() noexcept {
    pollers_.for_each([this](poller& each) {
        if (each.poll(turn_began_)) memory_has_moved_ = true;
    });
}

void io::loop::spin(duration limit) {
    const time_point until = later_by(turn_began_, limit);
    while (is_idle() && turn_began_ < until) {
        for (int i = 0; i < memory_polls_per_look && is_idle() && !pollers_.empty(); ++i)
            poll_memory();
        if (is_idle()) look();
    }
    spinner_.record(!is_idle());
}

/// Polls, but lets others have the core meanwhile: it may be theirs that we are waiting for.
///
/// If a process that computes takes the core, that costs far more than being woken would. But so
/// does being woken by each of many senders, and a wait for those is long in any case.
void io::loop::stand_aside() {
    std::size_t breadth = 0;
    pollers_.for_each([&](const poller& each) { breadth += each.breadth(); });
    const bool is_broad = breadth > few_senders;
    if (!is_broad && !yielder_.should_spin()) return;
    const time_point until = later_by(turn_began_, *settings_.spin);
    for (std::size_t yields = 0;
         is_idle() && (turn_began_ < until || (is_broad && yields < breadth)); ++yields) {
        backend_->host().yield_processor();
        look();
    }
    if (!is_broad) yielder_.record(turn_began_ < until);
}

bool io::loop::doze() noexcept {
    pollers_.for_each([](poller& each) { each.doze(); });
    return pollers_.empty() && !has_work();
}

void io::loop::sleep() {
    if (!doze()) return look();
    if (watches_.empty() && timers_.next_deadline() == never) {
        throw error(errc::deadlock,
                    "every task is waiting, and nothing is left that could wake one");
    }
    watches_.try_armed(timers_.next_deadline());
    turn_began_ = now();
    poll_memory();
    timers_.expire_until(turn_began_);
}

error detail::timeout_from(const error& cancelled, duration limit) {
    return {errc::timed_out,
            fmt::format("timed out after {}: {}", format_duration(limit), cancelled.what()),
            cancelled.peer()};
}

}  // namespace sideband
