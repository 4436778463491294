#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include <sideband/core/scope.hpp>

#include "support/cluster.hpp"
#include "support/dice.hpp"
#include "support/registrar.hpp"

namespace test {

/// Random traffic among a few simulated endpoints, with a ledger of what was sent and received.
/// The seed decides all of it. A broken promise is thrown as a `std::logic_error`.
///
/// workload_test.cpp has the plan and the audit, and workload_traffic.cpp the senders and
/// receivers.
class workload {
public:
    /// On a real medium, the seed decides what is done but not how the network behaves.
    explicit workload(std::uint64_t seed, medium on = medium::simulator);

    /// Gives a digest of what happened, and when.
    std::uint64_t run();

private:
    static constexpr std::size_t tags = 3;

    /// Shorter messages cannot be told apart by their bytes.
    static constexpr std::size_t unique_size = 8;

    enum class fate : std::uint8_t { unknown, sent, withdrawn };
    enum class ending : std::uint8_t { at_leisure, closes_early, crashes };

    struct letter {
        sb::bytes_view bytes;
        bool is_dropped = false;  ///< Its sender will not learn its fate.
        fate outcome = fate::unknown;
        std::uint64_t started = 0;  ///< Steps of `clock_`, as are the next two; 0 is "not yet".
        std::uint64_t ended = 0;
        std::uint64_t received = 0;
        bool by_any_tag = false;
    };

    struct receipt {
        sb::bytes_view bytes;  ///< Those of a letter that has the same contents.
        std::uint64_t when = 0;
        bool by_any_tag = false;
    };

    /// One sender's messages to one receiver on one tag.
    struct stream {
        sb::name from;
        sb::name to;
        sb::tag label;
        std::deque<letter> letters;
        std::vector<receipt> receipts;
        std::size_t sent = 0;       ///< Dropped letters count in none of these three.
        std::size_t insistent = 0;  ///< Sends in progress that nothing will cancel.
        std::size_t taken = 0;
        bool is_lost = false;
    };

    struct member {
        sb::endpoint* end = nullptr;
        std::size_t budget = 0;
        ending plan = ending::at_leisure;
        bool has_sent_all = false;
        bool failed_to_deliver = false;
    };

    /// Which of its streams a receive may match besides the one that it is meant for.
    struct reach {
        bool any_source = false;
        bool any_tag = false;
    };

    struct attempt {
        stream* meant_for = nullptr;
        sb::name from;
        sb::tag_filter label;
        sb::duration limit{};
    };

    // workload_test.cpp
    static void require(bool holds, std::string_view promise);
    sb::task<> play();
    sb::task<> live(member& self);
    sb::task<> work(member& self);
    sb::task<> send_all(member& self);
    sb::task<> close(member& self);
    sb::task<> reset_at_random();
    void check_budget(const member& self) const;
    void audit(stream& line) const;
    void audit_across_tags(sb::name from, sb::name to);
    void audit_close(sb::name from) const;

    /// Whether nothing is planned that could lose a message: of any stream, or of this one.
    [[nodiscard]] bool is_calm() const;
    [[nodiscard]] bool is_calm(const stream& line) const;
    [[nodiscard]] const member& member_named(sb::name id) const;
    stream& stream_of(sb::name from, sb::name to, sb::tag label);

    // workload_traffic.cpp
    sb::task<> sender(member& self);
    sb::task<> send_one(member& self, stream& line);
    sb::task<> post_several(member& self, stream& line);
    letter& write(stream& line, bool is_dropped);
    void settle(stream& line, letter& sent, const sb::result<>& outcome);
    sb::task<> receiver(member& self, std::vector<stream*> lines, reach allowed);
    attempt aim_at(stream& line, reach allowed);
    sb::task<> receive_once(member& self, attempt next);
    sb::task<> receive_into(member& self, attempt next);
    sb::task<> receive_posted(member& self, attempt next);
    sb::task<> receive_persistently(member& self, attempt next);
    void record(const member& self, const attempt& by, sb::envelope got, sb::bytes_view bytes);
    std::size_t pick_size();

    dice dice_;
    bool has_resets_;
    bool is_overseen_;
    std::size_t size_bits_;
    std::size_t sends_each_;
    registrar registrar_;
    bool is_simulated_;
    cluster net_;
    std::vector<member> members_;
    std::vector<stream> streams_;
    std::uint64_t clock_ = 0;
    std::uint64_t digest_ = 0;
};

}  // namespace test
