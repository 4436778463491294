#include <sideband/iof/hub.hpp>

#include "launch/protocol.hpp"
#include "pmi/protocol.hpp"
#include "registry/protocol.hpp"
#include "requests.hpp"

namespace fuzz {
namespace {

constexpr sb::name first_rank{1, 0};
constexpr sb::name second_rank{1, 1};
constexpr sb::name whole_job{1, sb::any_rank};
constexpr sb::name own_daemon = sb::launch::head_name;

/// Each message has the next id, from 1.
class exchange {
public:
    /// A daemon sends only notices.
    template <class Request>
    exchange& call(sb::name from, const Request& request) {
        const auto what = from == own_daemon ? rpc_header::kind::notice : rpc_header::kind::call;
        return add({.what = what, .source = from, .command = Request::command}, packed(request));
    }

    /// For the requests whose structs are private.
    template <class... Fields>
    exchange& call_named(std::string_view command, const Fields&... fields) {
        return add({.source = first_rank, .command = command}, packed(std::tie(fields...)));
    }

    exchange& add(rpc_header heading, const std::string& body = "") {
        if (heading.id == 0) heading.id = ++last_id_;
        text += packed(heading) + body + std::string(message_break);
        return *this;
    }

    std::string text;

private:
    std::uint64_t last_id_ = 0;
};

void add_store_examples(texts& to) {
    using namespace sb::registry;
    const tokens both("a", "b");
    batch changes;
    changes.put(both, "k", "text").add("a", "n", 2).divide("b", "r", 0.5);
    changes.put_if_absent("c", "k", both).get(query().keys("k", "n")).erase(query::any_of("b"));
    to.push_back(exchange()
                     .call(first_rank, watch_request{7, "s", query::all_of("a"), true})
                     .call(second_rank, wait_request{"s", query::exactly(both).keys("k")})
                     .call(first_rank, apply_request{"s", changes})
                     .call(first_rank, events_request{7, 1})
                     .call(first_rank, list_request{"s", query::any_of(both).keys("n")})
                     .add({rpc_header::kind::release, 7, first_rank})
                     .call(first_rank, drop_request{"s"})
                     .text);
    const trigger open = trigger::at_least(gate_counter("g"), 3).repeating();
    to.push_back(exchange()
                     .call(first_rank, fired_request{"job-1", "g"})
                     .call(first_rank, define_request{"job-1", "g", open})
                     .call(first_rank, apply_request{"job-1", batch().add("gates", "g", 1)})
                     .call(first_rank, gate_request{"job-1", "g", 3})
                     .add({rpc_header::kind::cancel, 1, first_rank})
                     .call(own_daemon, sb::launch::report_disconnect{second_rank})
                     .call(first_rank, define_request{"job-1", "g"})
                     .text);
}

void add_collective_examples(texts& to) {
    using namespace sb::registry;
    commit_request card;
    card.puts.push_back({"key card", sb::buffer("value")});
    report_arrivals others{{1, {}, 1}};
    for (const int rank : {1, 2}) others.arrivals.push_back({rank, collective::fence});
    const arrive_request gather{sb::group(0, 1), 1, collective::allgather, 0, sb::buffer("own")};
    to.push_back(exchange()
                     .call(first_rank, card)
                     .call(first_rank, arrive_request{{}, 1, collective::fence})
                     .call(own_daemon, give_up_request{{1, {}, 1}, 0})
                     .call(own_daemon, others)
                     .text);
    to.push_back(exchange()
                     .call(first_rank, gather)
                     .call(first_rank, sb::launch::fetch_status{1})
                     .call(first_rank, contacts_request{whole_job})
                     .call(second_rank, gather)
                     .add({rpc_header::kind::lost, 0, first_rank})
                     .text);
}

void add_job_examples(texts& to) {
    using namespace sb::launch;
    using enum sb::rank_event::kind;
    exchange life;
    life.call(first_rank, start_job{1}).call(first_rank, wait_for_job{1});
    life.call(own_daemon, follow_departures{1}).call(first_rank, locate_rank{second_rank});
    life.call(own_daemon, report_join{sb::parse_contact("1.1@127.0.0.1:9")});
    life.call(first_rank, plead_loss{second_rank}).call(first_rank, fetch_events{1, 1});
    for (const int rank : {0, 1, 2}) {
        life.call(own_daemon, report_event{1, {rank, started, 100}});
        life.call(own_daemon, report_event{1, {rank, exited, rank, "exited"}});
        life.call(own_daemon, report_event{1, {rank, output_complete}});
    }
    life.call(own_daemon, report_disconnect{second_rank, true}).call(own_daemon, report_cleared{1});
    to.push_back(life.text);

    const job_order order{sb::program("a", "b").set_count(2).set_variable("N", "v"), {"A=b"}, "/"};
    to.push_back(exchange()
                     .call(first_rank, create_job{7, order})
                     .call(second_rank, find_job{8, 2})
                     .call(own_daemon, sb::pmi::adopt_job{first_rank, 2})
                     .call(first_rank, start_job{2})
                     .call(first_rank, signal_job{{2, 0}, 10})
                     .call(first_rank, terminate_job{{2, 1}})
                     .call(first_rank, shut_down{})
                     .text);
}

void add_stream_and_mpi_examples(texts& to) {
    using namespace sb::pmi;
    using sb::iof::flow;
    using sb::iof::stream;
    const std::uint64_t lease = 7;
    const std::tuple line(first_rank, stream::out, sb::duration(1), sb::to_bytes("line\n"));
    to.push_back(
        exchange()
            .call_named("iof.retain", whole_job, std::uint64_t{3})
            .call_named("iof.open", lease, sb::iof::selection{flow::output, whole_job, stream::out})
            .call_named("iof.begin", lease + 1, flow::output, first_rank, stream::out)
            .call_named("iof.emit", flow::output, line, std::uint64_t{0})
            .call_named("iof.fetch", lease, std::uint64_t{0})
            .call_named("iof.unsynced", std::string("the disk is full"))
            .call_named("iof.flush", whole_job)
            .text);
    to.push_back(exchange()
                     .call(own_daemon, fetch_layout{1})
                     .call(own_daemon, report_stage{first_rank})
                     .call(own_daemon, join_meeting{{meeting::kind::fence, {whole_job}}, "data"})
                     .call(own_daemon, fetch_rank_data{second_rank})
                     .call(own_daemon, abort_job{first_rank, 3, "aborted"})
                     .text);
}

}  // namespace

texts example_exchanges() {
    texts all;
    add_store_examples(all);
    add_collective_examples(all);
    add_job_examples(all);
    add_stream_and_mpi_examples(all);
    return all;
}

}  // namespace fuzz
