#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <sideband/cr/sections.hpp>
#include <sideband/cr/store.hpp>

#include "../registry/server.hpp"
#include "procession.hpp"

namespace sideband::cr {

/// Takes one job's checkpoints, one at a time, and restores the job if it is a restart.
///
/// guardian.cpp has the requests, and guardian_checkpoint.cpp and guardian_restart.cpp the steps.
class guardian {
public:
    /// Locks the directory.
    guardian(oob::rpc& over, registry::server& shared, std::unique_ptr<subject> job,
             enable_request request);

    /// Before the job starts. Gives the snapshot that it will first try to restart from.
    task<std::optional<snapshot_number>> prepare();

    /// Restores the job and takes its periodic checkpoints. Ends once the job is over.
    task<> watch_over();

    task<enrolment> enrol(int rank, int process_id);
    void note_severed(int sender, int receiver);
    task<report> checkpoint(checkpoint_request request);
    [[nodiscard]] cr::progress progress() const;

private:
    /// One checkpoint, which goes on whether or not anyone still waits for it.
    struct attempt {
        checkpoint_request request;
        std::optional<result<report>> outcome;
        condition ended;

        void end(result<report> with);
    };

    /// What a snapshot holds beside its ranks' parts.
    struct job_part {
        job_id job = 0;
        job_id last_job = 0;
        std::vector<iof::output_mark> output;
        buffer registry;
    };

    // guardian.cpp
    task<> await_end_of_job();
    task<> keep_time();
    task<> see_through(std::shared_ptr<attempt> current);
    task<> await_enrolment();
    task<> allow_for_set_up(afterwards then);
    [[nodiscard]] bool is_awaited(int rank) const;
    bool have_all_enrolled();
    void check_job() const;
    void warn(std::string_view text) const;

    // guardian_checkpoint.cpp
    task<> take(attempt& current);
    task<> save(const draft& made, manifest& contents, bool in_background, bool has_barriers);
    void check_severed() const;
    task<> begin_job_file(const draft& made);
    task<> commit(const draft& made, manifest& contents, bool in_background);
    task<> prune();
    [[nodiscard]] manifest describe_job() const;

    // guardian_restart.cpp
    task<> choose_snapshot();
    task<> choose_whole_images();
    task<> restore();
    task<> hold_for_debugger();
    task<job_part> load_newest();
    task<job_part> load();

    [[nodiscard]] bool makes_images() const noexcept { return kind_->restore_image != nullptr; }

    [[nodiscard]] io::loop& loop() const noexcept { return rpc_->carrier().loop(); }

    oob::rpc* rpc_;
    registry::server* registry_;
    std::unique_ptr<subject> job_;
    policy rules_;
    const checkpointer_kind* kind_;
    std::vector<program> programs_;
    store store_;

    time_point enabled_at_;
    std::vector<int> process_ids_;  ///< 0 for a rank that has yet to enrol.
    int first_awaited_ = 0;
    bool has_any_enrolled_ = false;
    std::set<std::pair<int, int>> severed_;  ///< Senders, each with a receiver that it lost.
    std::optional<manifest> source_;         ///< What the job restarts from.
    std::optional<result<>> restored_;
    bool has_restored_modex_ = false;

    std::shared_ptr<attempt> current_;
    condition idle_;
    std::optional<procession> procession_;
    std::optional<background_write> job_file_;
    scope tasks_;
};

}  // namespace sideband::cr
