#include <chrono>
#include <tuple>

#include <sideband/io/signals.hpp>
#include <sideband/threaded_node.hpp>

#include "../cr/image_plan.hpp"
#include "../io/linux_calls.hpp"
#include "../launch/placement.hpp"
#include "engine.hpp"

namespace sideband {
namespace {

constexpr duration patience_while_unwinding = std::chrono::seconds(2);

/// What concerns the process's signals, and so cannot be left to a thread that takes none.
void prepare_calling_thread(settings chosen) {
    std::unique_ptr<io::backend> outside = io::make_linux_backend();
    const std::vector<std::string> environment = outside->environment();
    const auto place = launch::placement::from_environment(environment);
    if (const auto plan = cr::image_plan::read(place.image); !plan.snapshot.empty()) {
        io::loop brief(std::move(outside), chosen);
        plan.restore(brief, place.self.rank);
    }
    chosen.read_environment(environment);
    if (!place.session.empty() || chosen.checkpoint_dir->empty() ||
        chosen.checkpoint_signal->empty())
        return;
    const sigset_t awaited =
        io::signal_set(std::array{io::parse_signal(*chosen.checkpoint_signal)});
    ::pthread_sigmask(SIG_BLOCK, &awaited, nullptr);
}

}  // namespace

threaded_node::threaded_node(const settings& chosen, const rendezvous* way)
    : exceptions_at_birth_(std::uncaught_exceptions()) {
    if (way == nullptr) prepare_calling_thread(chosen);
    engine_ = std::make_shared<threads::engine>(chosen, way);
    std::tie(id_, size_) = call([](node& self) { return std::pair(self.id(), self.size()); });
}

threaded_node::~threaded_node() {
    const bool is_failing = std::uncaught_exceptions() > exceptions_at_birth_;
    try {
        engine_->shut_down([&](node& self) { return self.leave(is_failing); },
                           is_failing ? patience_while_unwinding : duration::max());
    } catch (const error&) {  // NOLINT(bugprone-empty-catch): `leave` is for those who care.
    }
}

/// A caller that this wakes may destroy the node.
void threaded_node::leave(time_limit limit) {
    std::shared_ptr(engine_)->shut_down([](node& self) { return self.leave(); }, limit.span);
}

/// The node may be destroyed while its callers are still waking.
void threaded_node::carry_out(const threads::order& work, time_limit limit) {
    std::shared_ptr(engine_)->carry_out(work, limit.span);
}

message threaded_node::recv(name from, tag_filter label, time_limit limit) {
    return call([&](node& self) { return self.recv(from, label); }, limit);
}

shared_bytes threaded_node::get(name owner, const modex_key& key, time_limit limit) {
    return call([&](node& self) { return self.modex().get(owner, key); }, limit);
}

void threaded_node::fence(time_limit limit) {
    call([](node& self) { return self.fence(); }, limit);
}

void threaded_node::barrier(time_limit limit) {
    call([](node& self) { return self.barrier(); }, limit);
}

cr::start threaded_node::resume_point(time_limit limit) {
    return call([](node& self) { return self.cr().resume_point(); }, limit);
}

registered_thread::registered_thread(std::shared_ptr<threads::engine> of)
    : engine_(std::move(of)), tally_(std::make_shared<threads::tally>()) {
    const auto enrol = [this](node& self) -> task<> {
        engine_->muster(self).enrol(tally_);
        co_return;
    };
    engine_->carry_out(enrol, duration::max());
}

registered_thread::~registered_thread() {
    if (!engine_) return;
    const auto dismiss = [this](node& self) -> task<> {
        engine_->muster(self).dismiss(tally_);
        co_return;
    };
    try {
        engine_->carry_out(dismiss, duration::max());
    } catch (const error&) {  // NOLINT(bugprone-empty-catch): the node has left.
    }
}

/// No other thread writes it, so this needs no locked instruction.
void registered_thread::count_point() noexcept {
    tally_->points.store(tally_->points.load(std::memory_order_relaxed) + 1,
                         std::memory_order_relaxed);
}

void registered_thread::quiesce_point() {
    count_point();
    if (!engine_->is_wanted()) [[likely]]
        return;
    engine_->carry_out([this](node& self) { return engine_->muster(self).attend(); },
                       duration::max());
}

void registered_thread::idle(const threads::order& wait, time_limit limit) {
    count_point();
    engine_->carry_out([&](node& self) { return engine_->muster(self).attend_during(wait(self)); },
                       limit.span);
}

}  // namespace sideband
