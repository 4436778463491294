#pragma once

#include <optional>
#include <vector>

#include <sys/types.h>

#include <sideband/io/loop.hpp>

#include "options.hpp"

namespace sideband::command {

/// A failure that a restart may mend.
struct accident {
    std::vector<host_status> hosts;  ///< As they then were.
    bool has_read_input = false;
};

/// Carries out `--max-restarts`, by changing the options between tries.
class retries {
public:
    /// Before standard input is read.
    retries(io::loop& loop, run_options& chosen);

    /// Before each try.
    task<> begin();

    /// Says on standard error what comes next. False if that is no further try.
    task<bool> recover_from(accident suffered);

    [[nodiscard]] bool has_retried() const noexcept { return restarts_ != 0; }

private:
    bool drop_lost_hosts(const std::vector<host_status>& hosts);
    [[nodiscard]] bool rewind_input() const;
    task<std::optional<cr::snapshot_number>> newest_snapshot() const;

    io::loop* loop_;
    run_options* chosen_;
    off_t input_start_;
    int restarts_ = 0;

    /// With `--snapshot`, the newest of those that were passed over for it.
    std::optional<cr::snapshot_number> passed_over_;
};

}  // namespace sideband::command
