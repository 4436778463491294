#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "stage.hpp"

namespace simulation {

/// Takes one rank's steps that send and receive, by whichever call each step's manner chooses, and
/// checks what they give.
class messenger {
public:
    /// Part of set-up: it protects its state, and posts the standing receives.
    messenger(stage& on, sb::node& self);
    messenger(messenger&&) = delete;

    sb::task<> send(const step& next);
    sb::task<> receive(const step& next);
    sb::task<> hear_departure();

    /// Awaits the send that was left under way, if any.
    sb::task<> settle_send();

    /// Checks that no message is left over.
    sb::task<> finish();

private:
    struct standing_receives {
        sb::inbox inbox;
        sb::buffer room;
        sb::recv_request posted;
    };

    void post_standing(int peer);
    sb::task<> receive_standing(const step& next);
    sb::task<> receive_into(const step& next, sb::tag_filter label, std::size_t manner);
    sb::task<> receive_owned(const step& next, sb::tag_filter label, std::size_t manner);
    void check(const step& next, sb::name source, sb::tag label, std::string_view text);

    stage* stage_;
    sb::node* self_;
    sb::departure_stream departures_;
    std::optional<sb::send_request> unsettled_;  ///< Until the next send at most.
    std::vector<std::int64_t> sent_;             ///< By peer, as are the rest.
    std::vector<std::int64_t> received_;
    std::vector<int> departures_heard_;
    std::vector<standing_receives> standing_;
};

}  // namespace simulation
