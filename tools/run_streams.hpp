#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <sideband/launcher.hpp>

#include "options.hpp"

namespace sideband::command {

/// Joins the command's standard streams, and its output files, to its jobs. If one fails, the jobs
/// are ended: one whose output is lost, or whose input is cut short, is not worth going on with.
class job_streams {
public:
    job_streams(io::loop& loop, launcher& head) noexcept
        : loop_(&loop), head_(&head), watchers_(loop) {}

    /// Before `main` starts.
    task<> connect(const job& main, const run_options& chosen, bool is_restarting);

    /// The first.
    [[nodiscard]] const std::optional<error>& failure() const noexcept { return failure_; }

    [[nodiscard]] std::uint64_t bytes_written() const noexcept;

    [[nodiscard]] bool has_read_input() const noexcept {
        return input_ && input_->bytes_moved() != 0;
    }

    /// Gives up all that has yet to be written.
    void drop_output() noexcept;
    [[nodiscard]] bool has_dropped_output() const noexcept { return has_dropped_output_; }

private:
    task<> add_sink(task<iof::route> opening);
    task<> watch(iof::route watched);

    io::loop* loop_;
    launcher* head_;
    std::vector<iof::route> sinks_;
    std::optional<iof::route> input_;
    std::optional<error> failure_;
    bool has_dropped_output_ = false;
    scope watchers_;
};

}  // namespace sideband::command
