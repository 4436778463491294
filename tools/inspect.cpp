#include <algorithm>

#include <fmt/format.h>
#include <unistd.h>

#include <sideband/sideband.hpp>

#include "commands.hpp"
#include "json.hpp"

namespace sideband::command {
namespace {

using verb = tool_options::verb;

/// A launcher answers at once, unless it has been stopped.
constexpr duration patience = std::chrono::seconds(2);

/// A rank on another host than its launcher's reaches that through its daemon.
std::vector<launch::session> reachable_sessions(io::loop& loop) {
    std::vector<launch::session> sessions = launch::session::list(loop);
    const auto own = launch::session::enclosing(loop);
    if (sessions.empty() && own && own->first.daemon_number != 0) sessions.push_back(own->first);
    return sessions;
}

task<std::vector<job_summary>> jobs_of(io::loop& loop, const launch::session& running) {
    launcher head(loop, running);
    co_return co_await with_timeout(head.jobs(), patience);
}

task<std::vector<found_job>> find_jobs(io::loop& loop, std::vector<launch::session> sessions) {
    std::vector<found_job> found;
    for (const launch::session& each : sessions) {
        const auto jobs = co_await as_result(jobs_of(loop, each));
        if (jobs.code() == errc::timed_out) {
            co_await print(loop, STDERR_FILENO,
                           fmt::format("sideband: launcher {} does not answer; it may be stopped\n",
                                       each.process_id));
        }
        // Any other failure means that it has just ended.
        if (!jobs) continue;
        for (const job_summary& job : *jobs) {
            if (job.state != job_state::finished) found.push_back({each, {each.process_id, job}});
        }
    }
    co_return found;
}

task<std::string> list_jobs(io::loop& loop, bool as_json) {
    const std::vector<found_job> found = co_await find_jobs(loop, reachable_sessions(loop));
    std::vector<listed_job> jobs(found.size());
    std::ranges::transform(found, jobs.begin(), &found_job::listed);
    if (as_json) co_return to_json(jobs);

    static constexpr auto row = "{:<12} {:<8} {:>9} {:>8}  {}\n";
    std::string table = fmt::format(row, "JOB", "STATE", "RANKS", "TIME", "COMMAND");
    for (const listed_job& each : jobs) {
        const job_summary& job = each.summary;
        table += fmt::format(row, each.label(), to_string(job.state),
                             fmt::format("{}/{}", job.running, job.size),
                             format_duration(std::chrono::floor<std::chrono::seconds>(job.age)),
                             quote_command(job.command));
    }
    co_return table;
}

std::string list_settings(const settings& all) {
    std::string text;
    for (const any_setting* each : all.all()) {
        text += fmt::format("{}={}{}\n    {}.\n", each->variable(), each->text(),
                            each->is_set() ? "  (set)" : "", each->help());
    }
    return text;
}

task<> show_logs(launcher& head, name set, const tool_options& chosen) {
    if (!chosen.follows)
        co_return co_await head.iof().replay(set, iof::out_and_err(), STDOUT_FILENO, chosen.style);
    const iof::route output =
        co_await head.iof().pull(set, iof::out_and_err(), STDOUT_FILENO, chosen.style);
    const result<> ended = co_await as_result(output.done());
    // The launcher leaves with its job, once we have confirmed all of the output.
    if (ended.code() != errc::peer_lost) ended.throw_if_failed();
}

/// With the ranks that its collective lacks, which an earlier row may have had to itself.
rank_status row_alone(const std::vector<rank_status>& all, int rank) {
    rank_status row = all.at(static_cast<std::size_t>(rank));
    std::optional<registry::collective_wait>& own = row.collective;
    for (const rank_status& each : all) {
        const auto& other = each.collective;
        if (own && own->missing.empty() && other && other->kind == own->kind &&
            other->number == own->number)
            own->missing = other->missing;
    }
    return row;
}

task<std::string> act_on_job(io::loop& loop, const tool_options& chosen) {
    const found_job found = co_await choose_job(loop, chosen.job);
    launcher head(loop, found.where);
    const job target = co_await head.find(found.listed.summary.id);
    if (chosen.rank >= target.size()) {
        throw error(errc::invalid_argument,
                    fmt::format("job {} has no rank {}: it has {}", found.listed.label(),
                                chosen.rank, target.size()));
    }
    if (chosen.what == verb::status) {
        std::vector<rank_status> ranks = co_await target.status();
        if (chosen.rank != any_rank) ranks = {row_alone(ranks, chosen.rank)};
        co_return chosen.as_json ? to_json(ranks) : describe(ranks, target.id());
    }
    if (chosen.what == verb::logs) co_await show_logs(head, target.rank(chosen.rank), chosen);
    if (chosen.what == verb::signal) co_await target.signal(chosen.signal, chosen.rank);
    if (chosen.what == verb::kill) co_await target.terminate(chosen.rank);
    co_return "";
}

}  // namespace

task<found_job> choose_job(io::loop& loop, std::string given) {
    std::vector<launch::session> sessions = reachable_sessions(loop);
    if (const auto own = launch::session::enclosing(loop); own && given.empty()) {
        sessions = {own->first};
        given = fmt::format("{}.{}", own->first.process_id, own->second);
    }
    const std::string wanted_launcher = given.substr(0, given.find('.'));
    std::erase_if(sessions, [&](auto& each) {
        return !given.empty() && std::to_string(each.process_id) != wanted_launcher;
    });
    std::vector<found_job> jobs = co_await find_jobs(loop, sessions);
    if (given != wanted_launcher)
        std::erase_if(jobs, [&](auto& each) { return each.listed.label() != given; });
    if (jobs.empty()) {
        throw error(errc::not_found, given.empty() ? "no job is running"
                                                   : fmt::format("no job {} is running", given));
    }
    if (jobs.front().where.directory == jobs.back().where.directory) co_return jobs.front();
    throw error(errc::invalid_argument,
                "several jobs are running: name one, as `sideband ps` lists it");
}

task<int> inspect(io::loop& loop, tool_options chosen) {
    std::string text;
    if (chosen.what == verb::settings) {
        text = chosen.as_json ? to_json(loop.settings()) : list_settings(loop.settings());
    } else if (chosen.what == verb::ps) {
        text = co_await list_jobs(loop, chosen.as_json);
    } else {
        text = co_await act_on_job(loop, chosen);
    }
    co_await print(loop, STDOUT_FILENO, text);
    co_return 0;
}

}  // namespace sideband::command
