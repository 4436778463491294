#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "gates.hpp"
#include "gatherings.hpp"
#include "store_service.hpp"

namespace sideband::registry {

/// Serves the registry, the modex and the collectives: at the head, or inside a job of one. Its
/// owner tells it of the lives of jobs and ranks.
class server {
public:
    /// Large tables go in `shared_directory`, if there is one.
    server(oob::rpc& over, std::string shared_directory, announcer announce = {});
    server(server&&) = delete;
    ~server();

    void begin_job(job_id job, int size);
    void on_join(const contact& rank);

    /// Only the first report of a rank counts. It must follow all of that rank's requests. `how` it
    /// died is for errors.
    void on_departure(name rank, bool has_died, std::string_view how = "has died");

    /// Drops the job's segment. Its modex stays readable until it is forgotten.
    void end_job(job_id job);
    void forget_job(job_id job);

    /// The launcher may leave once no job runs, so then this waits a little for tools' watches.
    task<> let_tools_catch_up();

    [[nodiscard]] std::map<int, collective_wait> waits_in(job_id job) const;

    /// For a snapshot: the job's modex, and every segment but those of other jobs.
    [[nodiscard]] buffer save(job_id job) const;

    /// What the job has put in the modex since it started wins. Gives the rest, by rank.
    std::map<int, std::vector<modex_put>> restore(job_id job, bytes_view saved);

private:
    struct job_record {
        job_record(job_id id, int count, table_shelf& shelf, const announcer& announce)
            : collectives(id, count, shelf, announce), ranks(static_cast<std::size_t>(count)) {}

        enum class stage : std::uint8_t { absent, joined, gone };

        gatherings collectives;
        std::vector<stage> ranks;
        std::size_t accounted_for = 0;
        std::int64_t gone = 0;
        std::optional<error> first_departure;
        std::optional<error> first_death;
        bool is_running = true;
        condition changed;
    };

    [[nodiscard]] std::shared_ptr<job_record> job_of(name process) const;
    [[nodiscard]] std::vector<std::string> segments_for(job_id job) const;
    [[nodiscard]] bool is_running(job_id job) const;
    [[nodiscard]] gates::turnout turnout_at(const std::string& segment) const;
    [[nodiscard]] bool may_come_to(const std::string& segment, name process) const;
    void advance(name rank, job_record::stage to);
    entry publish(name rank, std::string_view key, value given);
    void commit(name rank, const commit_request& request);
    task<std::vector<table_reference>> arrive(name rank, arrive_request request);
    task<std::vector<contact>> contacts(name client, name set);

    oob::rpc* rpc_;
    store store_;
    tool_watches tools_;
    gates gates_;
    table_shelf shelf_;
    announcer announce_;
    std::map<job_id, std::shared_ptr<job_record>> jobs_;
};

}  // namespace sideband::registry
