#include "timeline.hpp"

#include <cerrno>

#include <cxxabi.h>
#include <sys/mman.h>

#include <sideband/core/error.hpp>
#include <sideband/core/invariant.hpp>

// Null unless AddressSanitizer is linked, which must be told of each change of stack.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** saved, const void* to, std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* saved, const void** from,
                                                   std::size_t* size);
}
// NOLINTEND(readability-identifier-naming)

namespace sideband::io::simulated {
namespace {

constexpr std::size_t stack_size = std::size_t{512} << 10U;
constexpr std::size_t guard_size = std::size_t{64} << 10U;

/// A thread's exceptions in progress, as the Itanium C++ ABI lays them out.
struct exceptions_in_progress {
    void* caught = nullptr;
    unsigned uncaught = 0;
};

void announce_leaving(void** saved, const void* to, std::size_t size) noexcept {
    if (__sanitizer_start_switch_fiber != nullptr) __sanitizer_start_switch_fiber(saved, to, size);
}

void announce_arrival(void* saved, const void** from, std::size_t* size) noexcept {
    if (__sanitizer_finish_switch_fiber != nullptr)
        __sanitizer_finish_switch_fiber(saved, from, size);
}

/// A strand may block in a handler, or in a destructor while it unwinds.
void switch_stacks(ucontext_t& from, const ucontext_t& to, const void* stack,
                   std::size_t size) noexcept {
    auto& of_thread = *reinterpret_cast<exceptions_in_progress*>(abi::__cxa_get_globals());
    const exceptions_in_progress ours = std::exchange(of_thread, {});
    void* saved = nullptr;
    announce_leaving(&saved, stack, size);
    ::swapcontext(&from, &to);
    announce_arrival(saved, nullptr, nullptr);
    of_thread = ours;
}

}  // namespace

timeline::~timeline() {
    for (std::byte* each : spare_stacks_) ::munmap(each - guard_size, guard_size + stack_size);
}

std::byte* timeline::take_stack() {
    if (!spare_stacks_.empty()) {
        std::byte* const spare = spare_stacks_.back();
        spare_stacks_.pop_back();
        return spare;
    }
    void* const mapped = ::mmap(nullptr, guard_size + stack_size, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (mapped == MAP_FAILED || ::mprotect(mapped, guard_size, PROT_NONE) != 0)
        throw system_failure(errno, "cannot make a stack for a simulated thread");
    return static_cast<std::byte*>(mapped) + guard_size;
}

void timeline::step() {
    running_ = agenda_.extract(agenda_.begin()).mapped();
    now_ = std::exchange(running_->slot_.first, never);
    switch_stacks(own_context_, running_->context_, running_->stack_, stack_size);
    running_ = nullptr;
}

void timeline::sleep_until(time_point due) noexcept {
    strand& self = *std::exchange(running_, nullptr);
    self.wake_by(due);
    switch_stacks(self.context_, own_context_, own_stack_, own_stack_size_);
}

void timeline::pass(duration span) noexcept {
    for (const time_point until = now_ + span; now_ < until;) sleep_until(until);
}

strand::strand(timeline& on, std::function<void()> work)
    : timeline_(&on), work_(std::move(work)), stack_(on.take_stack()) {
    ::getcontext(&context_);
    context_.uc_stack.ss_sp = stack_;
    context_.uc_stack.ss_size = stack_size;
    context_.uc_link = &on.own_context_;
    const auto self = reinterpret_cast<std::uint64_t>(this);
    ::makecontext(&context_, reinterpret_cast<void (*)()>(&enter), 2,
                  static_cast<unsigned>(self >> 32U), static_cast<unsigned>(self));
    wake_by(on.now());
}

strand::~strand() {
    detail::invariant(has_ended_, "a strand ends before it is destroyed");
    timeline_->spare_stacks_.push_back(stack_);
}

void strand::wake_by(time_point due) {
    due = std::max(due, timeline_->now());
    if (due >= slot_.first || has_ended_ || timeline_->running_ == this) return;
    timeline_->agenda_.erase(slot_);
    slot_ = {due, ++timeline_->slots_given_};
    timeline_->agenda_.emplace(slot_, this);
}

void strand::enter(unsigned high, unsigned low) noexcept {
    strand& self = *reinterpret_cast<strand*>((std::uint64_t{high} << 32U) | low);
    timeline& on = *self.timeline_;
    announce_arrival(nullptr, &on.own_stack_, &on.own_stack_size_);
    self.work_();
    self.has_ended_ = true;
    announce_leaving(nullptr, on.own_stack_, on.own_stack_size_);
}

}  // namespace sideband::io::simulated
