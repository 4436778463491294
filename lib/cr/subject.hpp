#pragma once

#include <optional>
#include <string>
#include <vector>

#include <sideband/core/condition.hpp>
#include <sideband/core/task.hpp>
#include <sideband/launch/job_spec.hpp>

#include "../iof/marks.hpp"
#include "image_plan.hpp"
#include "protocol.hpp"

namespace sideband::cr {

/// A job as its checkpoints see it: one that the head launched, or a process that runs alone.
class subject {
public:
    virtual ~subject() = default;

    [[nodiscard]] virtual job_id id() const noexcept = 0;
    [[nodiscard]] virtual int size() const noexcept = 0;
    [[nodiscard]] virtual std::vector<program> programs() const = 0;

    /// Notified when any of the next four may have changed.
    virtual condition& changed() noexcept = 0;

    [[nodiscard]] virtual bool was_started() const noexcept = 0;

    /// Whether it has exited with status 0, and all that it asked of the head has been heard.
    [[nodiscard]] virtual bool has_finished(int rank) const = 0;

    /// Whether it is being ended, or every rank has ended.
    [[nodiscard]] virtual bool is_ending() const noexcept = 0;
    [[nodiscard]] virtual bool is_over() const noexcept = 0;

    /// What else keeps it from being checkpointed, such as "rank 1 was killed by signal 9". While
    /// it is being restored, the jobs that its set-up has created do not count.
    [[nodiscard]] virtual std::optional<std::string> obstacle(bool is_restoring) const = 0;

    /// Fails unless each of its hosts passes.
    virtual task<> check_hosts(host_check wanted) = 0;

    /// Before it starts: its ranks are to be saved as images. A process that runs alone never is.
    virtual void use_images(const image_plan& /*plan*/) {}

    /// Gives each rank's, once all that it has written is in the files that record it.
    virtual task<std::vector<iof::output_mark>> mark_output() = 0;
    virtual void rewind_output(int /*rank*/, iof::output_mark /*to*/, bool /*had_finished*/) {}

    /// Makes those files durable.
    virtual task<> secure_output() = 0;

    /// The id that was given out last. Jobs that ranks create after a restart go on from there.
    [[nodiscard]] virtual job_id last_job() const noexcept { return id(); }
    virtual void skip_jobs_to(job_id /*last*/) noexcept {}

    [[nodiscard]] virtual std::string host_of(int rank) const = 0;

    /// The rank is not the process that was started for it.
    virtual void set_process_id(int /*rank*/, int /*id*/) {}

    /// With SIGSTOP.
    virtual task<> stop_ranks() = 0;

    /// Ends it after a checkpoint.
    virtual void preempt(std::string message) = 0;

    /// It cannot be restored. Any rank that is left when this ends is told so.
    virtual task<> give_up(std::string message) = 0;
};

}  // namespace sideband::cr
