#pragma once

#include <any>
#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#include <sideband/core/scope.hpp>
#include <sideband/core/unpack.hpp>
#include <sideband/oob/endpoint.hpp>

namespace sideband::oob {

/// A packable struct that names its `command` and the type of its `reply`, which may be void.
/// If it also says that it `is_owed`, even a cancelled task sends it.
template <class T>
concept command = requires {
    { T::command } -> std::convertible_to<std::string_view>;
    typename T::reply;
};

/// An `error` as it travels.
struct fault {
    bool is_system = false;
    int code = 0;
    std::string text;
    std::optional<name> peer;

    static fault from(const error& cause);
    [[nodiscard]] error to_error() const;
};

class rpc;

/// Keeps something alive at a server, which lets go of it when this is dropped or its process goes.
class lease {
public:
    using id_type = std::uint64_t;

    lease() = default;
    lease(lease&&) noexcept = default;
    lease& operator=(lease&& other) noexcept {
        std::swap(owner_, other.owner_);
        std::swap(server_, other.server_);
        std::swap(id_, other.id_);
        return *this;
    }
    ~lease();

    /// For the request that asks the server to `hold` something.
    [[nodiscard]] id_type id() const noexcept { return id_; }

private:
    friend rpc;

    std::weak_ptr<rpc*> owner_;
    name server_;
    id_type id_ = 0;
};

/// Typed request and reply on an endpoint's service channel. Requests from one process start in the
/// order that it made them, and then run side by side.
class rpc {
public:
    /// Gives the neighbour that is next on the way to a destination.
    using routing = std::function<name(name)>;

    /// Another way than the endpoint's links, which keeps order and loses nothing unless `forsake`
    /// says so. It takes `packed` and gives true, or leaves it. `is_awaited` if someone waits on
    /// it.
    using tunnel = std::function<bool(name destination, buffer& packed, bool is_awaited)>;

    /// With no `next_hop`, every destination is a neighbour.
    explicit rpc(endpoint& over, routing next_hop = {});
    rpc(rpc&&) = delete;
    ~rpc();

    [[nodiscard]] endpoint& carrier() const noexcept { return *endpoint_; }

    /// Gives the handler's reply or throws its error; fails with `peer_lost` if the way there is.
    /// Cancelling it cancels the handler, whose outcome it still gives unless the server stays
    /// silent for a second. Past `limit` it ends at once, and the handler may or may not have
    /// acted.
    template <class Request>
        requires command<std::remove_cvref_t<Request>>
    auto call(name server, Request&& request, duration limit = duration::max()) {
        // GCC 12 would destroy its members twice (its bug 99576).
        static_assert(std::is_lvalue_reference_v<Request> || std::is_trivially_copyable_v<Request>,
                      "name the request before passing it");
        const header heading = start(kind::call, server, request.command);
        return await_reply<typename std::remove_cvref_t<Request>::reply>(
            heading, pack(heading, request), limit,
            requires { requires std::remove_cvref_t<Request>::is_owed; });
    }

    /// Sends a request whose outcome nobody waits for. It never suspends.
    template <command Request>
    void notify(name server, const Request& request) {
        const header heading = start(kind::notice, server, Request::command);
        transmit(heading, pack(heading, request));
    }

    /// The same as bytes, which each process of `servers` may be given through a tunnel.
    template <command Request>
    [[nodiscard]] buffer pack_notice(name servers, const Request& request) {
        return pack(start(kind::notice, servers, Request::command), request);
    }

    /// How many calls the application's tasks are waiting in.
    [[nodiscard]] int application_calls() const noexcept;

    void use_tunnel(tunnel way) { tunnel_ = std::move(way); }

    /// Takes what has come through a tunnel, and gives its first sender.
    name accept(buffer packed);

    /// Fails our calls to a process that is beyond reach, and ends what we do and hold for it.
    void forsake(name gone, const error& cause);

    /// `handler(name client, Request)` gives the reply, or a task of it. It stays until the end.
    template <command Request, class Handler>
    void serve(Handler handler) {
        handlers_[Request::command] = [this, handler](const header& heading, bytes_view body) {
            return respond<Request>(handler, heading, body);
        };
    }

    /// `react(name)` is called for each neighbour that goes, after its requests have started.
    void on_departure(std::function<void(name)> react) { reactions_.push_back(std::move(react)); }

    [[nodiscard]] lease make_lease(name server);

    /// Keeps `kept` until the client's lease ends. A handler calls this before it first suspends.
    template <class T>
    void hold(name client, lease::id_type id, std::shared_ptr<T> kept) {
        held_[{client, id}] = std::move(kept);
    }

    /// Null unless a `T` is held for that lease.
    template <class T>
    [[nodiscard]] std::shared_ptr<T> find_held(name client, lease::id_type id) const {
        const auto* kept = std::any_cast<std::shared_ptr<T>>(look_up_lease(client, id));
        return kept != nullptr ? *kept : nullptr;
    }

    /// The same, but it throws `not_found` in place of giving null.
    template <class T>
    [[nodiscard]] std::shared_ptr<T> held(name client, lease::id_type id) const {
        if (std::shared_ptr<T> kept = find_held<T>(client, id)) return kept;
        throw error(errc::not_found, "the server holds nothing for that lease");
    }

    /// Destroys the handlers that are running and all that is held, and serves no more. For an
    /// owner whose handlers refer to things that it is about to destroy.
    void stop_serving() noexcept;

private:
    friend lease;

    /// `lost` is a relay's word that the header's source can no longer be reached.
    enum class kind : std::uint8_t { call, notice, cancel, release, lost, reply, failure };

    struct header {
        rpc::kind kind = kind::call;
        std::uint64_t id = 0;
        name source;
        name destination;
        std::string_view command;
    };

    using ticket = std::pair<name, std::uint64_t>;
    struct pending_call;

    template <class Reply>
    task<Reply> await_reply(header heading, buffer packed, duration limit, bool is_owed) {
        const message answer = co_await exchange(heading, std::move(packed), limit, is_owed);
        if constexpr (!std::is_void_v<Reply>) co_return std::get<1>(unpack<header, Reply>(answer));
    }

    template <class Request, class Handler>
    task<buffer> respond(const Handler& handler, header heading, bytes_view body) {
        using reply = typename Request::reply;
        const header back = reverse(heading, kind::reply);
        Request request = unpack<Request>(body);
        const auto handle = [&] { return handler(heading.source, std::move(request)); };
        if constexpr (std::is_same_v<decltype(handle()), task<>>) {
            co_await handle();
            co_return pack(back);
        } else if constexpr (std::is_same_v<decltype(handle()), task<reply>>) {
            const reply value = co_await handle();
            co_return pack(back, value);
        } else if constexpr (std::is_void_v<reply>) {
            handle();
            co_return pack(back);
        } else {
            co_return pack(back, static_cast<const reply&>(handle()));
        }
    }

    header start(kind what, name server, std::string_view command = {}) noexcept {
        return {what, ++last_id_, endpoint_->id(), server, command};
    }

    static header reverse(const header& request, kind what) noexcept {
        return {what, request.id, request.destination, request.source, {}};
    }

    task<message> exchange(header heading, buffer packed, duration limit, bool is_owed);
    void transmit(const header& heading, buffer packed);
    task<> see_off(header heading, send_request sending);
    void bounce(const header& heading, const error& cause);
    task<> dispatch_all();
    name dispatch(message arrived);
    void relay(const header& heading, buffer packed);
    task<> handle(message arrived);
    task<> see_departure(name gone);
    [[nodiscard]] error loss_of(name gone) const;
    [[nodiscard]] name next_hop(name destination) const;
    [[nodiscard]] const std::any* look_up_lease(name client, lease::id_type id) const;

    endpoint* endpoint_;
    routing next_hop_;
    tunnel tunnel_;
    std::shared_ptr<rpc*> anchor_;  ///< Lets leases outlive this.
    std::uint64_t last_id_ = 0;
    std::unordered_map<std::uint64_t, pending_call*> calls_;
    std::unordered_map<std::string_view, std::function<task<buffer>(const header&, bytes_view)>>
        handlers_;
    std::vector<std::function<void(name)>> reactions_;
    std::map<ticket, std::any> held_;
    std::map<ticket, fiber*> running_;
    std::set<std::pair<name, name>> relayed_;  ///< Who has talked through us, in both orders.
    inbox arrivals_;
    scope serving_;
    scope background_;
};

}  // namespace sideband::oob
