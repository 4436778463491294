#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <set>
#include <vector>

#include <sideband/core/condition.hpp>
#include <sideband/core/scope.hpp>

#include "../io/caller_shedder.hpp"
#include "handshake.hpp"
#include "identity.hpp"

namespace sideband::oob {

/// Accepts connections, and hands on those that prove the secret. Whatever the others send, and
/// however many they are, they cost no more than their own connections.
class acceptor {
public:
    class owner {
    public:
        [[nodiscard]] virtual bool oversees(name peer) const noexcept = 0;

        /// Whether it still deals with `caller` at all. The challenge says so, for probes.
        [[nodiscard]] virtual answer standing(name caller) = 0;

        /// Gives the verdict on a caller that has proved itself, and keeps its connection or not.
        virtual task<> admit(handshake exchange, note proof) = 0;

    protected:
        ~owner() = default;
    };

    acceptor(const identity& self, owner& to, std::vector<io::listener> listeners);

private:
    /// *Strangers* have yet to send a signed hello. At this many, the oldest make way.
    static constexpr std::size_t max_strangers = 256;
    static constexpr duration crowding_pause = std::chrono::milliseconds(20);

    task<> accept_from(io::listener& source);
    task<> serve(io::socket caller, passage way);
    task<note> hear_hello(handshake& exchange);
    task<note> hear_proof(handshake& exchange, name caller);
    task<> authenticate(handshake exchange);
    task<> make_room();

    const identity* self_;
    owner* owner_;
    std::vector<io::listener> listeners_;
    std::optional<io::caller_shedder> shedder_;  ///< Only with listeners.
    std::size_t strangers_ = 0;
    std::set<secret::signature> unproved_;  ///< The hellos whose proofs are awaited.
    condition eviction_;
    scope tasks_;
};

}  // namespace sideband::oob
