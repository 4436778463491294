#pragma once

#include <vector>

#include <sideband/launcher.hpp>

/// The command's own job together with any that its ranks create.
namespace sideband::command {

/// Acts on each job that has not finished, and gives their count.
template <class Act>
task<int> for_each_job(launcher& head, Act act) {
    const std::vector<job_summary> known = co_await head.jobs();
    int count = 0;
    for (const job_summary& each : known) {
        if (each.state == job_state::finished) continue;
        ++count;
        // It may finish meanwhile.
        const result<job> found = co_await as_result(head.find(each.id));
        if (found) static_cast<void>(co_await as_result(act(*found)));
    }
    co_return count;
}

inline task<int> terminate_all(launcher& head) {
    return for_each_job(head, [](const job& each) { return each.terminate(); });
}

inline task<> signal_all(launcher& head, int number) {
    co_await for_each_job(head, [number](const job& each) { return each.signal(number); });
}

inline task<> wait_for_all(launcher& head) {
    for (int waited = 1; waited != 0;)
        waited = co_await for_each_job(head, [](const job& each) { return each.wait(); });
}

}  // namespace sideband::command
