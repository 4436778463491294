#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <sideband/core/condition.hpp>
#include <sideband/core/scope.hpp>
#include <sideband/io/keeper.hpp>
#include <sideband/iof/client.hpp>

#include "job_service.hpp"
#include "protocol.hpp"

namespace sideband::launch {

/// What a daemon must keep informed when the head is on another host.
class outpost {
public:
    virtual void begin_job(job_id job, const std::vector<int>& ranks) = 0;
    virtual void forget_job(job_id job) = 0;

    /// All that leads up to it has been reported.
    virtual void reach(const milestone& point) = 0;

protected:
    ~outpost() = default;
};

/// What a daemon lends to each of its jobs.
struct daemon_parts {
    oob::rpc* rpc;
    iof::client* streams;
    std::string session;
    outpost* away = nullptr;  ///< Null in the head's process.
    host_service* service = nullptr;

    void reach(const milestone& point) const {
        if (away != nullptr) away->reach(point);
    }
};

/// The ranks of one job on this host: starts them, carries their streams, and clears up after them.
class local_job {
public:
    /// Throws if the host cannot hold the job.
    local_job(const daemon_parts& parts, const assign_ranks& share, prepare_ranks plan);

    /// Makes the ranks' input ready to be pushed to.
    task<> open_input();

    /// Once `start` has given it a keeper: until no process and no output is left.
    task<> run();

    void start(std::shared_ptr<io::keeper> keeper, const start_ranks& how);
    void fail_to_start(const error& cause);
    task<> signal(int rank, int number);

    /// The signal, unless it is 0, and SIGKILL after the grace. Ranks yet to start never will.
    task<> end(int rank, int number);

    welcome on_join(contact own);
    void on_event(const io::child_event& event);

    /// The keeper has died, and with it all its children.
    void on_keeper_lost(const io::keeper* lost);

private:
    struct rank_state {
        const program* runs = nullptr;
        int place = 0;         ///< Among those of this host.
        io::descriptor input;  ///< The child's end, until it starts.
        std::optional<iof::route> input_route;
        std::vector<iof::route> outputs;
        bool is_doomed = false;
        bool was_spawned = false;
        bool has_started = false;
        bool has_joined = false;
        bool has_ended = false;
    };

    task<> spawn(int rank);
    task<io::descriptor> open_output(int rank, iof::stream which,
                                     std::optional<io::terminal_size> terminal);
    task<> await_output(int rank);
    task<> kill_after_grace(int rank);
    task<> await_stragglers();
    task<> order(task<> given);
    [[nodiscard]] io::child_spec spec_for(int rank, std::vector<std::string> environment) const;
    [[nodiscard]] std::vector<io::child_id> children(int rank) const;
    [[nodiscard]] std::string directory_of(const program& runs) const;
    void report(int rank, rank_event::kind what, int value, const std::string& cause = {});
    void report_unstarted(int rank, int cause, std::string_view why);
    [[nodiscard]] io::loop& loop() const noexcept { return parts_->rpc->carrier().loop(); }
    [[nodiscard]] int size() const noexcept { return static_cast<int>(ranks_.size()); }
    rank_state& at(int rank) { return ranks_.at(rank); }

    const daemon_parts* parts_;
    job_id id_;
    job_order order_;
    std::optional<name> parent_;
    std::string image_;
    std::string host_;
    int job_size_;
    std::map<int, rank_state> ranks_;
    std::vector<std::vector<int>> cpu_groups_;
    std::shared_ptr<io::keeper> keeper_;  ///< Null before the start, and if it has been lost.
    std::unique_ptr<job_service> service_;
    std::optional<error> cannot_start_;
    bool may_begin_ = false;
    bool has_spawned_all_ = false;
    bool is_ending_ = false;
    bool was_killed_ = false;
    int unstarted_ = 0;
    int joined_ = 0;
    int running_ = 0;  ///< Ranks that have not ended, whether or not they have started.
    int writing_ = 0;
    int orders_ = 0;  ///< To the keeper, and not yet carried out.
    int groups_ = 0;  ///< Process groups that still have members.
    condition changed_;
    scope tasks_;
};

}  // namespace sideband::launch
