#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <sideband/core/shared_bytes.hpp>

#include "protocol.hpp"

/// What passes between a daemon and its parent in the tree.
///
/// Requests between the head and another host travel as parcels, which are numbered from end to
/// end and kept until confirmed. So when a daemon is lost and those below it get a new parent, both
/// ends send again what is unconfirmed, and the services see nothing of it.
namespace sideband::launch {

/// A parcel's place in the exchange between the head and one daemon.
struct label {
    int daemon = 0;
    std::uint64_t serial = 0;     ///< From 1; 0 if it only confirms.
    std::uint64_t confirmed = 0;  ///< How many its sender has taken from the other end.
};

struct parcel {
    std::vector<label> labels;  ///< On the way down, one for each daemon that is to have it.
    bytes_view body;

    /// On the way down: the job, if these are all of its daemons; and whether that is the last
    /// time.
    job_id audience = 0;
    bool ends_audience = false;

    shared_bytes owner;  ///< Of `body`, unless that still lies in the message that brought it.

    static parcel holding(shared_bytes contents, std::vector<label> labels = {}) {
        return {.labels = std::move(labels), .body = contents.bytes(), .owner = contents};
    }

    void keep_body() {
        if (!owner.empty()) return;
        owner = shared_bytes(buffer(body));
        body = owner.bytes();
    }

    auto fields() { return std::tie(labels, body, audience, ends_audience); }
};

struct tree_node {
    int number = 0;
    int parent = 0;
    int moves = 0;  ///< How often its way to the head has changed.
    host_entry host;
    std::optional<contact> running_at;  ///< For a new parent, which must not start it again.
};

/// How a daemon's part of the tree should be: itself first, and parents before their children.
struct layout {
    std::uint64_t edition = 0;
    std::vector<tree_node> nodes;
};

/// From a parent. An empty one is a heartbeat.
struct descent {
    static constexpr std::string_view command = "tree.down";

    std::optional<layout> arrangement;
    std::vector<parcel> parcels;
    bool may_fall_silent = false;  ///< The head is about to be stopped.
};

/// From a child. An empty one is a heartbeat.
struct ascent {
    static constexpr std::string_view command = "tree.up";

    std::vector<parcel> parcels;
    std::vector<milestone> reached;  ///< By the child and all below it.
    bool is_urgent = false;
};

/// A new daemon's first word.
struct attach_child {
    static constexpr std::string_view command = "tree.attach";
    using reply = void;
};

/// A new parent's first word.
struct adopt_child {
    static constexpr std::string_view command = "tree.adopt";
    using reply = void;
};

/// Tells a daemon to leave.
struct dismiss_child {
    static constexpr std::string_view command = "tree.dismiss";
    using reply = void;

    bool with_branch = true;  ///< If not, those below it are to be adopted.
};

/// What every daemon needs in order to start and watch others.
struct tree_rules {
    std::vector<std::string> agent;
    std::size_t default_agent = 0;  ///< Which of ours serves if that is empty.
    std::string daemon_program;
    std::string directory;  ///< The head's, in which `agent` runs.
    duration heartbeat_timeout{};
    duration start_timeout{};
    std::vector<std::pair<std::string, std::string>> settings;  ///< Those set at the head.

    /// Silence is counted in beats, so that our own standing still does not pass for it.
    static constexpr int beats_per_timeout = 10;
    [[nodiscard]] duration beat() const noexcept { return heartbeat_timeout / beats_per_timeout; }
};

}  // namespace sideband::launch
