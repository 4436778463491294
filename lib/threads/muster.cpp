#include "muster.hpp"

#include <algorithm>
#include <chrono>

namespace sideband::threads {
namespace {

constexpr duration least_patience = std::chrono::milliseconds(10);
constexpr duration between_looks = std::chrono::milliseconds(5);
constexpr duration between_idle_looks = std::chrono::milliseconds(100);

}  // namespace

class muster::presence {
public:
    explicit presence(muster& at) noexcept : at_(&at) { at.change_absent(-1); }
    presence(presence&&) = delete;

    ~presence() {
        if (is_speaker_) {
            at_->has_speaker_ = false;
            ++at_->rounds_;
            at_->changed_.notify_all();
        }
        at_->change_absent(1);
        at_->look();
    }

    void speak_for_all() noexcept { is_speaker_ = at_->has_speaker_ = true; }

private:
    muster* at_;
    bool is_speaker_ = false;
};

muster::muster(node& self, std::atomic<bool>& is_wanted)
    : loop_(&self.loop()), checkpoints_(&self.cr()), is_wanted_(&is_wanted), watch_(self.loop()) {
    watch_.spawn(keep_watch());
}

void muster::enrol(std::shared_ptr<const tally> thread) {
    threads_.push_back(std::move(thread));
    change_absent(1);
}

void muster::dismiss(const std::shared_ptr<const tally>& thread) noexcept {
    std::erase(threads_, thread);
    change_absent(-1);
}

task<> muster::attend() {
    presence here(*this);
    const bool is_complete = co_await await_the_rest();
    if (!is_complete || has_speaker_) co_return;
    here.speak_for_all();
    checkpoints_->set_points_passed(most_points() - 1);
    co_await checkpoints_->quiesce_point();
}

task<> muster::attend_during(task<> wait) {
    const presence here(*this);
    // A wait that is always ready would never be found waiting.
    if (absent_ != 0) co_await await_the_rest();
    co_await checkpoints_->quiesce_point(std::move(wait));
}

/// True if all are here and none speaks for them yet. False if this thread should go on.
task<bool> muster::await_the_rest() {
    if (!look()) co_return false;
    const time_point until = loop_->now() + std::max(least_patience, loop_->now() - wanted_since_);
    for (const std::uint64_t round = rounds_; round == rounds_ && look();) {
        if (absent_ == 0 && !has_speaker_) co_return true;
        if (absent_ != 0 && loop_->now() >= until) break;
        const result<> woken = co_await as_result(with_timeout(changed_.wait(), between_looks));
        if (woken.code() == errc::cancelled) throw error(woken.error());
    }
    co_return false;
}

task<> muster::keep_watch() {
    for (;;) {
        if (look() && !threads_.empty()) checkpoints_->set_points_passed(most_points());
        const bool is_idle = threads_.empty() || checkpoints_->status() == cr::status::unavailable;
        co_await sleep_for(is_idle ? between_idle_looks : between_looks);
    }
}

/// Says whether a checkpoint is wanted.
bool muster::look() noexcept {
    const bool is_so = checkpoints_->status() == cr::status::wanted;
    if (is_so == *is_wanted_) return is_so;
    wanted_since_ = loop_->now();
    return *is_wanted_ = is_so;
}

void muster::change_absent(int by) noexcept {
    absent_ += by;
    for_the_absent_ = absent_ == 0 ? nullptr : checkpoints_->hold_off();
    if (absent_ == 0) changed_.notify_all();
}

std::uint64_t muster::most_points() const noexcept {
    std::uint64_t most = 0;
    for (const auto& each : threads_)
        most = std::max(most, each->points.load(std::memory_order_relaxed));
    return most;
}

}  // namespace sideband::threads
