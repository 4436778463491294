#include <fmt/format.h>

#include <sideband/launch/job_state.hpp>

namespace sideband {
namespace {

std::string describe_peer(name peer, job_id job) {
    if (peer.rank == any_rank && (peer.job == job || peer.job == any_job)) return "any rank";
    return peer.job == job ? fmt::format("rank {}", peer.rank) : to_string(peer);
}

void describe_rows(std::string& out, const std::vector<oob::traffic>& rows, job_id job,
                   std::string_view verb, std::string_view noun, std::string_view direction) {
    for (const oob::traffic& row : rows) {
        out += fmt::format("  {} {} {}{}", verb, row.count, noun, row.count == 1 ? "" : "s");
        if (row.bytes != 0) out += fmt::format(" ({} bytes)", row.bytes);
        out += fmt::format(" {} {} on {}\n", direction, describe_peer(row.peer, job),
                           row.tag ? fmt::format("tag {}", *row.tag) : "any tag");
    }
}

}  // namespace

std::string to_string(job_state state) {
    constexpr std::array names{"created", "running", "ending", "finished"};
    return names.at(static_cast<std::size_t>(state));
}

std::string describe(const std::vector<rank_status>& ranks, job_id job) {
    std::string out;
    for (const rank_status& each : ranks) {
        out += fmt::format("rank {} on {}", each.rank, each.host);
        if (each.process_id != 0) out += fmt::format(", pid {}", each.process_id);
        out += fmt::format(": {}\n", each.state);
        if (each.collective) out += fmt::format("  waits in {}\n", to_string(*each.collective));
        if (!each.activity) continue;
        describe_rows(out, each.activity->receives, job, "waits to receive", "message", "from");
        describe_rows(out, each.activity->sends, job, "waits to send", "message", "to");
        describe_rows(out, each.activity->unreceived, job, "has", "unreceived message", "from");
    }
    return out;
}

}  // namespace sideband
