#include "remote_hub.hpp"

namespace sideband::iof {
namespace {

/// A chunk as it travels.
struct wire_chunk {
    name source;
    stream which = stream::out;
    duration since_epoch{};
    buffer bytes;

    static wire_chunk from(const chunk& sent) {
        return {sent.source(), sent.stream(), sent.time().time_since_epoch(), buffer(sent.bytes())};
    }

    chunk to_chunk() && {
        return {source, which, chunk::time_point(since_epoch), std::move(bytes)};
    }
};

struct emit_request {
    static constexpr std::string_view command = "iof.emit";
    using reply = bool;

    flow way = flow::output;
    wire_chunk sent;
    oob::lease::id_type ends = 0;  ///< Of the stream that this is the end of, if it has one.
};

struct begin_request {
    static constexpr std::string_view command = "iof.begin";
    using reply = void;

    oob::lease::id_type lease = 0;
    flow way = flow::output;
    name who;
    stream which = stream::out;
};

struct open_request {
    static constexpr std::string_view command = "iof.open";
    using reply = void;

    oob::lease::id_type lease = 0;
    selection wanted;
};

struct fetch_request {
    static constexpr std::string_view command = "iof.fetch";
    using reply = std::vector<wire_chunk>;

    oob::lease::id_type lease = 0;
    std::uint64_t done = 0;
};

struct retain_request {
    static constexpr std::string_view command = "iof.retain";
    using reply = void;

    name set;
    std::uint64_t bytes = 0;
};

struct flush_request {
    static constexpr std::string_view command = "iof.flush";
    using reply = void;

    name set;
};

struct unsynced_request {
    static constexpr std::string_view command = "iof.unsynced";
    using reply = void;

    std::string cause;
};

/// The router indexes by it.
void check_flow(flow way) {
    if (way > flow::input) throw error(errc::protocol_violation, "no such flow of a stream");
}

/// Ends a stream whose source has gone without doing so, as the kernel would end a pipe.
struct open_stream {
    open_stream(router& at, flow along, chunk last) noexcept
        : centre(&at), way(along), end(std::move(last)) {}
    open_stream(open_stream&&) = delete;
    ~open_stream() {
        if (!has_ended) centre->deliver(way, end);
    }

    router* centre;
    flow way;
    chunk end;
    bool has_ended = false;
};

class remote_tap final : public tap {
public:
    remote_tap(oob::rpc& over, name server)
        : lease(over.make_lease(server)), rpc_(&over), server_(server) {}

    task<std::vector<chunk>> fetch(std::uint64_t done) override {
        auto fetched = co_await rpc_->call(server_, fetch_request{lease.id(), done});
        std::vector<chunk> batch;
        batch.reserve(fetched.size());
        for (wire_chunk& each : fetched) batch.push_back(std::move(each).to_chunk());
        co_return batch;
    }

    oob::lease lease;

private:
    oob::rpc* rpc_;
    name server_;
};

task<std::vector<wire_chunk>> fetch_for_client(std::shared_ptr<tap> from, std::uint64_t done) {
    const std::vector<chunk> batch = co_await from->fetch(done);
    std::vector<wire_chunk> packed;
    packed.reserve(batch.size());
    for (const chunk& each : batch) packed.push_back(wire_chunk::from(each));
    co_return packed;
}

}  // namespace

task<bool> remote_hub::emit(flow way, chunk sent) {
    emit_request request{way, wire_chunk::from(sent)};
    decltype(unended_)::node_type ended;
    if (sent.is_end()) ended = unended_.extract({way, sent.source(), sent.stream()});
    if (ended) request.ends = ended.mapped().id();
    co_return co_await rpc_->call(server_, request);
}

void remote_hub::emit_ahead(const chunk& sent) {
    rpc_->notify(server_, emit_request{flow::output, wire_chunk::from(sent)});
}

task<bool> daemon_hub::emit(flow way, chunk sent) {
    constexpr std::size_t most_ahead = std::size_t{128} << 10U;
    constexpr std::size_t bookkeeping = 512;
    const std::pair origin(sent.source(), sent.stream());
    const bool may_run_ahead = (ahead_[origin] += bookkeeping + sent.bytes().size()) < most_ahead;
    if (!may_run_ahead || sent.is_end()) ahead_.erase(origin);
    if (way == flow::input || !may_run_ahead) co_return co_await remote_hub::emit(way, sent);
    emit_ahead(sent);
    co_return true;
}

task<> remote_hub::begin_stream(flow way, name who, stream which) {
    oob::lease claim = rpc_->make_lease(server_);
    co_await rpc_->call(server_, begin_request{claim.id(), way, who, which});
    unended_.emplace(std::tuple(way, who, which), std::move(claim));
}

task<std::unique_ptr<tap>> remote_hub::open(const selection& wanted) {
    auto opened = std::make_unique<remote_tap>(*rpc_, server_);
    const open_request request{opened->lease.id(), wanted};
    co_await rpc_->call(server_, request);
    co_return opened;
}

task<> remote_hub::retain(name set, std::size_t bytes) {
    return rpc_->call(server_, retain_request{set, bytes});
}

task<> remote_hub::flush(name set) { return rpc_->call(server_, flush_request{set}); }

task<> remote_hub::report_unsynced(std::string cause) {
    const unsynced_request request{std::move(cause)};
    co_await rpc_->call(server_, request);
}

void serve_hub(oob::rpc& over, router& centre, std::function<task<>(name)> drain) {
    over.serve<emit_request>([&](name client, emit_request request) {
        check_flow(request.way);
        if (request.ends != 0) {
            // None is held for a rank that began the stream under another head, before its restart.
            if (const auto begun = over.find_held<open_stream>(client, request.ends))
                begun->has_ended = true;
        }
        return centre.emit(request.way, std::move(request.sent).to_chunk());
    });
    over.serve<begin_request>([&](name client, begin_request request) {
        check_flow(request.way);
        const chunk end(request.who, request.which, {}, buffer());
        over.hold(client, request.lease, std::make_shared<open_stream>(centre, request.way, end));
        return centre.begin_stream(request.way, request.who, request.which);
    });
    over.serve<open_request>([&](name client, const open_request& request) {
        check_flow(request.wanted.flow);
        over.hold<tap>(client, request.lease, centre.make_tap(request.wanted));
    });
    over.serve<fetch_request>([&](name client, fetch_request request) {
        return fetch_for_client(over.held<tap>(client, request.lease), request.done);
    });
    over.serve<retain_request>([&](name /*client*/, retain_request request) {
        return centre.retain(request.set, request.bytes);
    });
    over.serve<unsynced_request>([&](name /*client*/, unsynced_request request) {
        return centre.report_unsynced(std::move(request.cause));
    });
    // The closure stays in the table of handlers, so it outlives its coroutines.
    over.serve<flush_request>(
        [&centre, drain = std::move(drain)](name /*client*/, flush_request request) -> task<> {
            co_await drain(request.set);
            co_await centre.flush(request.set);
        });
}

}  // namespace sideband::iof
