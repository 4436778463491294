#pragma once

#include <chrono>
#include <vector>

#include <sideband/io/signals.hpp>
#include <sideband/launcher.hpp>

#include "options.hpp"

namespace sideband::command {

/// How long a signal from the keyboard waits for the hosts to act on it.
inline constexpr duration host_patience = std::chrono::seconds(2);

std::vector<int> watched_signals(const run_options& chosen);

/// Acts on the signals that the command gets: it passes them on to its jobs, takes checkpoints, or
/// suspends.
class signal_relay {
public:
    /// `source` has the `watched_signals`.
    signal_relay(io::loop& loop, io::signal_stream& source, launcher& head,
                 const run_options& chosen) noexcept
        : loop_(&loop), source_(&source), head_(&head), chosen_(&chosen), tasks_(loop) {}

    /// While the job is being created: gives the first signal that means to give up. Those that are
    /// meant for the ranks wait for them.
    task<int> await_order_to_give_up();

    /// From when it has been.
    void relay_to(const job& main);

    /// The last signal that usually means so, or 0.
    [[nodiscard]] int told_to_end() const noexcept { return told_to_end_; }

    /// Notified at each of those.
    condition& told() noexcept { return told_; }

    [[nodiscard]] bool was_interrupted() const noexcept { return interrupts_ > 0; }

    /// After a second Ctrl-C.
    [[nodiscard]] bool is_impatient() const noexcept { return interrupts_ > 1; }

private:
    task<> relay(job main);
    task<> pass_on(int number);
    task<> take_checkpoint(job main, cr::afterwards then);
    [[nodiscard]] bool asks_for_checkpoint(int number) const noexcept;

    io::loop* loop_;
    io::signal_stream* source_;
    launcher* head_;
    const run_options* chosen_;
    std::vector<int> deferred_;
    int interrupts_ = 0;
    int told_to_end_ = 0;
    condition told_;
    scope tasks_;
};

}  // namespace sideband::command
