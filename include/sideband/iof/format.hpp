#pragma once

#include <functional>

#include <sideband/core/name.hpp>

namespace sideband::iof {

/// How output is shown. In any format, two sources never share a line: one that has left its line
/// unfinished has it ended when another speaks.
class format {
public:
    format() noexcept {}  // NOLINT(modernize-use-equals-default): it must not be an aggregate.

    /// Starts each line with `[RANK] `, or `[JOB.RANK] ` for a job other than the main one.
    format& label(bool on = true) noexcept { return labelled = on, *this; }

    /// Starts each line with the time in UTC.
    format& timestamp(bool on = true) noexcept { return timestamped = on, *this; }

    /// One JSON object for each line.
    format& json(bool on = true) noexcept { return as_json = on, *this; }

    /// Leaves out the processes for which `wanted` is false.
    format& show(std::function<bool(name)> wanted) noexcept;

    /// If this is not called, the job of the set that is pulled.
    format& main_job(job_id job) noexcept { return main = job, *this; }

    bool labelled = false;
    bool timestamped = false;
    bool as_json = false;
    std::function<bool(name)> shows;
    job_id main = any_job;
};

}  // namespace sideband::iof
