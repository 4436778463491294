#include <algorithm>
#include <tuple>

#include <sideband/io/timer_queue.hpp>

namespace sideband::io {

bool timer_queue::entry::operator<(const entry& other) const noexcept {
    return std::tie(deadline, order) < std::tie(other.deadline, other.order);
}

void timer_queue::start(timer& target, time_point deadline) {
    target.stop();
    heap_.push_back({deadline, started_++, &target});
    target.queue_ = this;
    settle(heap_.size() - 1, heap_.back());
}

bool timer_queue::has(timer::purpose sought) const noexcept {
    return std::any_of(heap_.begin(), heap_.end(), [&](const entry& each) {
        return each.target->purpose_ == sought && each.deadline != never;
    });
}

void timer_queue::hand_over(timer_queue& other, duration delay) {
    std::vector<entry> all = heap_;
    std::sort(all.begin(), all.end());
    for (const entry& each : all) {
        if (each.target->purpose_ != timer::purpose::service)
            other.start(*each.target, later_by(each.deadline, delay));
    }
}

void timer_queue::remove(timer& target) noexcept {
    target.queue_ = nullptr;
    const entry last = heap_.back();
    heap_.pop_back();
    if (last.target != &target) settle(target.position_, last);
}

void timer_queue::settle(std::size_t at, entry moved) noexcept {
    for (; at > 0 && moved < heap_[(at - 1) / 2]; at = (at - 1) / 2) {
        place(at, heap_[(at - 1) / 2]);
    }
    for (std::size_t child = (2 * at) + 1; child < heap_.size(); child = (2 * at) + 1) {
        if (child + 1 < heap_.size() && heap_[child + 1] < heap_[child]) ++child;
        if (moved < heap_[child]) break;
        place(at, heap_[child]);
        at = child;
    }
    place(at, moved);
}

void timer_queue::place(std::size_t at, entry item) noexcept {
    heap_[at] = item;
    item.target->position_ = static_cast<std::uint32_t>(at);
}

}  // namespace sideband::io
