#include "run_signals.hpp"

#include <csignal>

#include <fmt/format.h>

#include <sideband/io/timers.hpp>

#include "all_jobs.hpp"
#include "commands.hpp"

namespace sideband::command {
namespace {

bool is_the_users_own(int number) noexcept { return number == SIGUSR1 || number == SIGUSR2; }

}  // namespace

std::vector<int> watched_signals(const run_options& chosen) {
    std::vector<int> numbers{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP};
    if (chosen.checkpoint_signal != 0) numbers.push_back(chosen.checkpoint_signal);
    return numbers;
}

/// And for nothing more.
bool signal_relay::asks_for_checkpoint(int number) const noexcept {
    return number == chosen_->checkpoint_signal && number != SIGTERM;
}

task<int> signal_relay::await_order_to_give_up() {
    for (;;) {
        const int number = co_await source_->next();
        // There is nothing to save yet.
        if (asks_for_checkpoint(number)) continue;
        if (number == SIGTSTP) {
            co_await head_->suspend();
        } else if (is_the_users_own(number)) {
            deferred_.push_back(number);
        } else {
            if (number == SIGINT) ++interrupts_;
            co_return number;
        }
    }
}

void signal_relay::relay_to(const job& main) {
    tasks_.spawn(relay(main));
    for (const int each : deferred_) tasks_.spawn(signal_all(*head_, each));
}

task<> signal_relay::relay(job main) {
    for (;;) {
        const int number = co_await source_->next();
        if (asks_for_checkpoint(number)) {
            tasks_.spawn(take_checkpoint(main, cr::afterwards::proceed));
            continue;
        }
        if (number == SIGTSTP) {
            static_cast<void>(
                co_await as_result(with_timeout(signal_all(*head_, SIGSTOP), host_patience)));
            co_await head_->suspend();
            tasks_.spawn(signal_all(*head_, SIGCONT));
            continue;
        }
        const bool preempts =
            number == SIGTERM && chosen_->takes_checkpoints() && told_to_end_ == 0;
        if (!is_the_users_own(number)) {
            told_to_end_ = number;
            told_.notify_all();
        }
        if (preempts) {
            tasks_.spawn(take_checkpoint(main, cr::afterwards::terminate));
            continue;
        }
        // Apart, since one that waits for the ranks to start must not hold up the next.
        tasks_.spawn(pass_on(number == SIGINT && ++interrupts_ > 1 ? SIGKILL : number));
    }
}

task<> signal_relay::pass_on(int number) {
    co_await signal_all(*head_, number);
    // A stopped rank would not act on it.
    if (!is_the_users_own(number) && number != SIGKILL) co_await signal_all(*head_, SIGCONT);
}

/// If a job that is being preempted cannot be saved, it gets the signal after all.
task<> signal_relay::take_checkpoint(job main, cr::afterwards then) {
    const auto taken = co_await as_result(head_->checkpoint(main, then));
    if (taken) co_return;
    if (then == cr::afterwards::terminate) tasks_.spawn(pass_on(SIGTERM));
    const std::string report = fmt::format("sideband: {}\n", taken.error().what());
    co_await complain(*loop_, report);
}

}  // namespace sideband::command
