#include <limits>
#include <optional>

#include <fmt/format.h>

#include <sideband/core/condition.hpp>
#include <sideband/oob/rpc.hpp>

namespace sideband::oob {
namespace {

/// One topic for all, which keeps each process's requests in order.
constexpr topic requests = make_topic(channel::service, tag());

/// A server answers a cancellation at once, unless it has been stopped or cut off.
constexpr duration withdrawal_patience = std::chrono::seconds(1);

}  // namespace

fault fault::from(const error& cause) {
    return {cause.code().category() != error_category(), cause.code().value(), cause.what(),
            cause.peer()};
}

error fault::to_error() const {
    return {{code, is_system ? std::generic_category() : error_category()}, text, peer};
}

/// A call's entry in the table, for as long as it waits.
struct rpc::pending_call {
    pending_call(rpc& client, const header& sent) : owner(&client), heading(sent) {
        owner->calls_[heading.id] = this;
    }
    pending_call(pending_call&&) = delete;

    ~pending_call() {
        if (outcome) return;
        owner->calls_.erase(heading.id);
        cancel();
    }

    void cancel() {
        if (std::exchange(heading.kind, kind::cancel) != kind::cancel)
            owner->transmit(heading, pack(heading));
    }

    /// Asks the handler to stop, and waits to hear whether it had already acted.
    task<> withdraw() {
        cancel();
        static_cast<void>(co_await as_result(with_timeout(ended.wait(), withdrawal_patience)));
    }

    void end(result<message> with) {
        outcome.emplace(std::move(with));
        owner->calls_.erase(heading.id);
        ended.notify_all();
    }

    rpc* owner;
    header heading;
    bool is_application = false;
    std::optional<result<message>> outcome;
    condition ended;
};

lease::~lease() {
    if (const auto owner = owner_.lock()) {
        const rpc::header heading{rpc::kind::release, id_, (*owner)->carrier().id(), server_};
        (*owner)->transmit(heading, pack(heading));
    }
}

rpc::rpc(endpoint& over, routing next_hop)
    : endpoint_(&over),
      next_hop_(std::move(next_hop)),
      anchor_(std::make_shared<rpc*>(this)),
      arrivals_(over.station(), channel::service, {any_peer, tag_of(requests)}),
      serving_(over.loop(), duty::service),
      background_(over.loop(), duty::service) {
    background_.spawn(dispatch_all());
}

rpc::~rpc() {
    stop_serving();
    while (!calls_.empty()) calls_.begin()->second->end(endpoint_closed());
}

void rpc::stop_serving() noexcept {
    serving_.clear();
    running_.clear();
    handlers_.clear();
    reactions_.clear();
    held_.clear();
}

int rpc::application_calls() const noexcept {
    int count = 0;
    for (const auto& [id, call] : calls_) count += call->is_application ? 1 : 0;
    return count;
}

lease rpc::make_lease(name server) {
    lease made;
    made.owner_ = anchor_;
    made.server_ = server;
    made.id_ = ++last_id_;
    return made;
}

const std::any* rpc::look_up_lease(name client, lease::id_type id) const {
    const auto found = held_.find({client, id});
    return found == held_.end() ? nullptr : &found->second;
}

name rpc::next_hop(name destination) const {
    return next_hop_ && destination != endpoint_->id() ? next_hop_(destination) : destination;
}

task<message> rpc::exchange(header heading, buffer packed, duration limit, bool is_owed) {
    const auto describe = [&] {
        return fmt::format("the request '{}' to {}", heading.command, heading.destination);
    };
    const fiber* const caller = co_await detail::this_fiber();
    if (caller->cancelled() && !is_owed) throw cancellation(describe(), heading.destination);

    pending_call call(*this, heading);
    call.is_application = caller->is_application();
    transmit(heading, std::move(packed));
    if (!call.outcome) {
        const result<> waited = co_await as_result(with_timeout(call.ended.wait(), limit));
        if (!call.outcome && waited.code() == errc::cancelled) co_await shield(call.withdraw());
        if (!call.outcome) {
            const error cause = cancellation(describe(), heading.destination);
            throw waited.code() == errc::timed_out ? detail::timeout_from(cause, limit)
                                                   : error(cause);
        }
    }
    co_return std::move(*call.outcome).value();
}

void rpc::transmit(const header& heading, buffer packed) {
    const bool is_awaited =
        heading.kind == kind::call || heading.kind == kind::cancel || heading.kind >= kind::reply;
    if (tunnel_ && tunnel_(heading.destination, packed, is_awaited)) return;
    // Replies can wait to share a write. A process that makes a request may compute next.
    const bool is_answer = heading.kind >= kind::reply;
    auto sent = endpoint_->station().sends().make(
        requests, std::move(packed),
        is_answer ? outgoing::until::committed : outgoing::until::written);
    if (peer* via = endpoint_->station().route(next_hop(heading.destination), *sent))
        via->send(*sent);
    if (const error* cause = sent->failure()) return bounce(heading, *cause);
    if (!sent->ended()) background_.spawn(see_off(heading, send_request(std::move(sent))));
}

task<> rpc::see_off(header heading, send_request sending) {
    const result<> outcome = co_await as_result(sending);
    if (!outcome) bounce(heading, outcome.error());
}

/// Fails a request, for whoever is waiting on it.
void rpc::bounce(const header& heading, const error& cause) {
    if (heading.kind != kind::call) return;
    if (heading.source != endpoint_->id()) {
        const header back = reverse(heading, kind::failure);
        transmit(back, pack(back, fault::from(cause)));
    } else if (const auto found = calls_.find(heading.id); found != calls_.end()) {
        found->second->end(cause);
    }
}

task<> rpc::dispatch_all() {
    for (;;) {
        auto arrived = co_await as_result(arrivals_.next());
        if (!arrived) break;
        const name neighbour = arrived->source();
        if (arrived->size() == 0) {
            serving_.spawn(see_departure(neighbour));
            continue;
        }
        try {
            dispatch(std::move(*arrived));
        } catch (const error& problem) {
            endpoint_->loop().log(layer::oob, log_level::warn, "dropped a request from {}: {}",
                                  neighbour, problem.what());
        }
    }
    while (!calls_.empty()) calls_.begin()->second->end(endpoint_closed());
}

name rpc::accept(buffer packed) { return dispatch({name(), tag(), std::move(packed)}); }

name rpc::dispatch(message arrived) {
    unpacker reader(arrived.bytes());
    auto heading = reader.next<header>();
    heading.command = {};  // It views bytes that are about to move.
    const ticket request{heading.source, heading.id};
    if (!heading.destination.contains(endpoint_->id())) {
        relay(heading, std::move(arrived).release());
    } else if (heading.kind == kind::cancel) {
        if (const auto found = running_.find(request); found != running_.end())
            found->second->cancel();
    } else if (heading.kind < kind::reply) {
        fiber& started = serving_.spawn(handle(std::move(arrived)));
        if (heading.kind == kind::call) running_[request] = &started;
    } else if (const auto found = calls_.find(heading.id); found != calls_.end()) {
        if (heading.kind == kind::reply) {
            found->second->end(std::move(arrived));
        } else {
            found->second->end(reader.next<fault>().to_error());
        }
    }
    return heading.source;
}

void rpc::relay(const header& heading, buffer packed) {
    // What comes late for one that has gone must not list it again, since nothing would unlist it.
    const bool is_news = heading.kind < kind::reply &&
                         !endpoint_->station().roster().has_gone(next_hop(heading.destination));
    for (const auto& ends : {std::pair(heading.source, heading.destination),
                             std::pair(heading.destination, heading.source)}) {
        if (heading.kind == kind::lost) {
            relayed_.erase(ends);
        } else if (is_news) {
            relayed_.insert(ends);
        }
    }
    transmit(heading, std::move(packed));
}

task<> rpc::handle(message arrived) {
    unpacker reader(arrived.bytes());
    const auto heading = reader.next<header>();
    if (heading.kind == kind::lost) co_return forsake(heading.source, loss_of(heading.source));
    if (heading.kind == kind::release) {
        held_.erase({heading.source, heading.id});
        co_return;
    }
    try {
        const auto found = handlers_.find(heading.command);
        if (found == handlers_.end()) {
            throw error(errc::not_supported,
                        fmt::format("{} does not serve '{}'", endpoint_->id(), heading.command));
        }
        buffer answer = co_await found->second(heading, reader.rest());
        if (heading.kind == kind::call) transmit(reverse(heading, kind::reply), std::move(answer));
    } catch (...) {
        bounce(heading, detail::caught_error());
    }
    if (heading.kind == kind::call) running_.erase({heading.source, heading.id});
}

task<> rpc::see_departure(name gone) {
    for (const auto& react : reactions_) react(gone);

    std::set<name> cut_off;
    const auto note = [&](name other) {
        if (next_hop(other) == gone) cut_off.insert(other);
    };
    note(gone);
    if (next_hop_) {
        for (const auto& [id, call] : calls_) note(call->heading.destination);
        for (const auto& [request, handler] : running_) note(request.first);
        for (const auto& [claim, kept] : held_) note(claim.first);
    }
    for (const name each : cut_off) forsake(each, loss_of(each));

    // Those who talked through us have no link of their own that would tell them.
    for (const auto& [one, other] : std::vector(relayed_.begin(), relayed_.end())) {
        if (next_hop(one) != gone) continue;
        const header heading{kind::lost, 0, one, other};
        relay(heading, pack(heading));
    }
    co_return;
}

error rpc::loss_of(name gone) const {
    const error* cause = endpoint_->station().roster().loss_of(next_hop(gone));
    return cause != nullptr ? *cause : error(errc::peer_lost, to_string(gone) + " has gone", gone);
}

void rpc::forsake(name gone, const error& cause) {
    std::vector<pending_call*> stranded;
    for (const auto& [id, call] : calls_) {
        if (call->heading.destination == gone) stranded.push_back(call);
    }
    for (pending_call* call : stranded) call->end(cause);

    const ticket first{gone, 0};
    const ticket last{gone, std::numeric_limits<std::uint64_t>::max()};
    for (auto each = running_.lower_bound(first); each != running_.upper_bound(last); ++each) {
        each->second->cancel();
    }
    held_.erase(held_.lower_bound(first), held_.upper_bound(last));
}

}  // namespace sideband::oob
