#include "retries.hpp"

#include <algorithm>

#include <fmt/core.h>
#include <unistd.h>

#include <sideband/cr/store.hpp>

#include "commands.hpp"

namespace sideband::command {

retries::retries(io::loop& loop, run_options& chosen)
    : loop_(&loop), chosen_(&chosen), input_start_(::lseek(STDIN_FILENO, 0, SEEK_CUR)) {}

task<> retries::begin() {
    if (chosen_->max_restarts == 0) co_return;
    if (chosen_->checkpoints.snapshot) passed_over_ = co_await newest_snapshot();
    if (!chosen_->spec.torch_environment) co_return;
    for (program& each : chosen_->spec.programs) {
        each.set_variable("TORCHELASTIC_RESTART_COUNT", std::to_string(restarts_))
            .set_variable("TORCHELASTIC_MAX_RESTARTS", std::to_string(chosen_->max_restarts));
    }
}

task<bool> retries::recover_from(accident suffered) {
    if (++restarts_ > chosen_->max_restarts) co_return false;
    if (!drop_lost_hosts(suffered.hosts)) {
        co_await complain(*loop_, "sideband: no restart, since no host is left\n");
        co_return false;
    }
    if (suffered.has_read_input && !rewind_input()) {
        co_await complain(*loop_,
                          "sideband: no restart, since it would lack the standard input that has "
                          "been read: give that as a file, or give --stdin none\n");
        co_return false;
    }
    const std::optional<cr::snapshot_number> newest = co_await newest_snapshot();
    cr::policy& rules = chosen_->checkpoints;
    if (rules.resume == cr::resumption::refuse) rules.resume = cr::resumption::if_any;
    if (newest != passed_over_) rules.snapshot.reset();
    rules.waits_for_debugger = false;
    chosen_->has_count = true;
    std::string_view how = newest ? "" : ", from the start, since there is no snapshot yet";
    if (newest && suffered.has_read_input) how = ", with standard input from its beginning";
    const std::string news = fmt::format("sideband: restart {} of at most {}{}\n", restarts_,
                                         chosen_->max_restarts, how);
    co_await complain(*loop_, news);
    co_return true;
}

/// False if none is left.
bool retries::drop_lost_hosts(const std::vector<host_status>& hosts) {
    const auto is_lost = [&](const host_entry& listed) {
        return std::ranges::any_of(hosts, [&](const host_status& each) {
            return each.host.name == listed.name &&
                   (each.state == host_status::stage::lost || each.failed_to_start);
        });
    };
    if (std::erase_if(chosen_->places.hosts, is_lost) == 0) return true;
    // The same ranks must now fit on fewer hosts.
    chosen_->spec.per_host = 0;
    chosen_->spec.host_of.clear();
    return !chosen_->places.hosts.empty();
}

/// Whoever is at a terminal can type it again.
bool retries::rewind_input() const {
    return ::isatty(STDIN_FILENO) != 0 ||
           (input_start_ >= 0 && ::lseek(STDIN_FILENO, input_start_, SEEK_SET) == input_start_);
}

task<std::optional<cr::snapshot_number>> retries::newest_snapshot() const {
    const cr::catalogue snapshots(*loop_, chosen_->checkpoints.directory);
    const std::vector<cr::snapshot_number> present = co_await snapshots.list();
    if (present.empty()) co_return std::nullopt;
    co_return present.back();
}

}  // namespace sideband::command
