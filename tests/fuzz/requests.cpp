// The input is a series of messages for a head. Its services for jobs, the registry, streams and
// MPI are the real ones. It has no real daemon, no checkpoints and no links, so that whatever it is
// told, it starts no process, writes no file and dials nobody.

#include "requests.hpp"

#include <sideband/registry/client.hpp>

#include "iof/remote_hub.hpp"
#include "launch/head.hpp"
#include "pmi/coordinator.hpp"

namespace fuzz {
namespace {

namespace launch = sb::launch;

class lone_head {
public:
    explicit lone_head(sb::io::loop& loop)
        : endpoint_(loop, launch::head_name, sb::secret("never put to any use"), ""),
          rpc_(endpoint_),
          cluster_(rpc_, session_, {}),
          registry_(rpc_, "",
                    [this](const std::set<int>& deputies, const sb::registry::conclusion& reached) {
                        cluster_.tell(deputies, reached);
                    }),
          router_([this](sb::name set) { return cluster_.collect_output(set); }),
          head_({&rpc_, &router_, &registry_, &cluster_}),
          mpi_jobs_(head_) {
        sb::iof::serve_hub(rpc_, router_, [this](sb::name set) { return router_.flush(set); });
        pretend_to_obey<launch::prepare_ranks, launch::signal_ranks, launch::end_ranks>();
        rpc_.use_tunnel([this](sb::name destination, sb::buffer& message, bool /*is_awaited*/) {
            if (destination == launch::head_name) return false;
            overhear(message.text());
            return true;
        });
    }

    /// Gives whether each message was understood.
    sb::task<bool> withstand(std::string_view input) {
        const sb::oob::lease first_job = rpc_.make_lease(launch::head_name);
        co_await create_job(first_job);
        while (!input.empty()) {
            const std::string_view message = input.substr(0, input.find(message_break));
            input.remove_prefix(std::min(input.size(), message.size() + message_break.size()));
            if (!unless_refused([&] { return deliver(message); }).value_or(false))
                understood_ = false;
            co_await sb::yield();
        }
        co_await check_service();
        co_return understood_;
    }

private:
    template <class... Orders>
    void pretend_to_obey() {
        const auto report = [this](sb::name /*head*/, const auto& given) {
            rpc_.notify(launch::head_name, launch::report_done{given.ticket});
        };
        (rpc_.serve<launch::tracked<Orders>>(report), ...);
    }

    sb::task<> create_job(const sb::oob::lease& claim) {
        const launch::create_job request{claim.id(), {sb::program("a").set_count(3)}};
        co_await rpc_.call(launch::head_name, request);
    }

    bool deliver(std::string_view message) {
        sb::unpacker reader(sb::to_bytes(message));
        const auto heading = reader.next<rpc_header>();
        const bool fits = has_shape(heading, sb::to_text(reader.rest()));
        // Its reply would be taken for that of one of our own calls.
        if (heading.what == rpc_header::kind::call && heading.source == launch::head_name)
            return fits;
        // A large job is allowed, and would take all the time.
        if (fits && heading.what <= rpc_header::kind::notice &&
            heading.command == launch::create_job::command) {
            const auto request = sb::unpack<launch::create_job>(reader.rest());
            if (unless_refused([&] { return request.order.spec.checked_size(); }) > 64) return true;
        }
        rpc_.accept(sb::buffer(message));
        return fits;
    }

    void overhear(std::string_view message) {
        sb::unpacker reader(sb::to_bytes(message));
        if (reader.next<rpc_header>().what != rpc_header::kind::failure) return;
        const auto failure = unless_refused([&] { return reader.next<sb::oob::fault>(); });
        const std::error_code code = failure ? failure->to_error().code() : std::error_code();
        if (code == sb::errc::truncated || code == sb::errc::wrong_type) understood_ = false;
    }

    /// Whatever others have said, a new client is served.
    sb::task<> check_service() {
        const sb::registry::server_link link{&rpc_, launch::head_name};
        const sb::registry::client client(link);
        for (int turn = 0; turn < 4; ++turn) co_await sb::yield();
        const std::vector<std::string> names = co_await client.segments();
        for (const std::string& each : names) {
            const sb::registry::segment in = client.segment(each);
            const auto entries = co_await in.get(sb::registry::query());
            for (const sb::registry::entry& held : entries) {
                const sb::registry::tokens same(held.container.words());
                const auto found = co_await in.get(same, held.key);
                invariant(found.has_value(), "each entry is found by its own name");
            }
        }
        const sb::oob::lease next_job = rpc_.make_lease(launch::head_name);
        co_await create_job(next_job);
        const sb::job_id saved = head_.last_job();
        registry_.restore(saved, registry_.save(saved).bytes());
    }

    bool understood_ = true;
    launch::session session_;
    sb::endpoint endpoint_;
    sb::oob::rpc rpc_;
    launch::cluster cluster_;
    sb::registry::server registry_;
    sb::iof::router router_;
    launch::head head_;
    sb::pmi::coordinator mpi_jobs_;
};

bool run_requests(std::string_view input) {
    sb::settings chosen;
    chosen.backend = sb::backend_choice::epoll;  // The cheaper to set up.
    chosen.set("log", "off");
    sb::io::loop loop(chosen);
    lone_head head(loop);
    return loop.run(head.withstand(input));
}

texts request_seeds() {
    texts seeds = example_exchanges();
    std::ranges::move(bare_messages(), std::back_inserter(seeds));
    return seeds;
}

}  // namespace

target requests_target() {
    return {"requests",
            run_requests,
            request_seeds,
            {std::string(message_break), packed(sb::any_peer), packed(sb::name{1, sb::any_rank}),
             packed(launch::head_name), packed(sb::name{sb::first_tool_job, 0}), packed(-1),
             packed("sideband.modex"), packed("job-1"), packed("contact"), packed("~departed")}};
}

}  // namespace fuzz
