#include <map>

#include "cr/protocol.hpp"
#include "launch/rendezvous/lobby.hpp"
#include "launch/rendezvous/vigil.hpp"
#include "launch/tree_protocol.hpp"
#include "pmi/protocol.hpp"
#include "requests.hpp"

namespace fuzz {
namespace {

struct body_shape {
    bool (*fits)(std::string_view);
    std::string bare;
};

using shape_table = std::map<std::pair<std::string_view, bool>, body_shape>;

template <class Request>
void add_shape(shape_table& to) {
    to[{Request::command, false}] = {round_trips<Request>, packed(Request{})};
    if constexpr (requires { sizeof(typename Request::reply); }) {
        using reply = typename Request::reply;
        to[{Request::command, true}] = {round_trips<reply>, packed(reply{})};
    }
}

template <class... Requests>
void add_shapes(shape_table& to) {
    (add_shape<Requests>(to), ...);
}

/// By command, and by whether it is the reply.
shape_table make_shape_table() {
    shape_table table;
    {
        using namespace sb::registry;
        add_shapes<apply_request, wait_request, list_request, segments_request, drop_request,
                   watch_request, events_request, define_request, fired_request, gate_request,
                   commit_request, size_request, contacts_request, arrive_request, report_arrivals,
                   give_up_request, conclusion>(table);
    }
    {
        using namespace sb::launch;
        add_shapes<create_job, find_job, start_job, wait_for_job, fetch_events, terminate_job,
                   signal_job, fetch_status, list_jobs, list_hosts, shut_down, join_job,
                   locate_rank, fetch_departures, plead_loss, survey_rank, assign_ranks,
                   tracked<prepare_ranks>, start_ranks, tracked<signal_ranks>, tracked<end_ranks>,
                   tracked<drain_output>, note_departures, forget_ranks, stop_daemon, report_ready,
                   report_lost, report_done, report_join, report_event, report_disconnect,
                   follow_departures, report_cleared, descent, ascent, dismiss_child, enter_lobby,
                   await_invitation, fetch_overlooked_failure, attach_child, adopt_child,
                   vigil_beat>(table);
    }
    {
        using namespace sb::cr;
        add_shapes<enable_request, checkpoint_request, progress_request, enrol_request,
                   severed_notice, park_order, backlog_query, drain_order, write_order, load_order,
                   resume_order, collect_order, host_check, suspend_order, hold_order,
                   conclude_order>(table);
    }
    {
        using namespace sb::pmi;
        add_shapes<fetch_layout, watch_jobs, report_stage, adopt_job, abort_job, join_meeting,
                   fetch_rank_data, close_meeting, give_rank_data>(table);
    }
    return table;
}

const shape_table& body_shapes() {
    static const shape_table table = make_shape_table();
    return table;
}

}  // namespace

bool has_shape(const rpc_header& heading, std::string_view body) {
    if (heading.what == rpc_header::kind::failure) return round_trips<sb::oob::fault>(body);
    const auto found =
        body_shapes().find({heading.command, heading.what == rpc_header::kind::reply});
    return found == body_shapes().end() || found->second.fits(body);
}

texts bare_messages() {
    texts messages;
    for (const auto& [key, each] : body_shapes()) {
        using enum rpc_header::kind;
        rpc_header heading{
            .what = key.second ? reply : call, .source = {1, 0}, .command = key.first};
        messages.push_back(packed(heading) + each.bare);
        if (key.second) continue;
        heading.what = notice;
        heading.source = sb::launch::head_name;
        messages.push_back(packed(heading) + each.bare);
    }
    return messages;
}

}  // namespace fuzz
