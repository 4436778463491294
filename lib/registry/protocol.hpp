#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sideband/core/text.hpp>
#include <sideband/oob/rpc.hpp>
#include <sideband/registry/batch.hpp>
#include <sideband/registry/collective_wait.hpp>
#include <sideband/registry/group.hpp>
#include <sideband/registry/trigger.hpp>

/// The requests that the registry's server answers.
namespace sideband::registry {

inline std::string job_segment_name(job_id job) { return "job-" + std::to_string(job); }

inline std::optional<job_id> job_of_segment(std::string_view segment) {
    const auto job = detail::parse_number<job_id>(segment.substr(segment.find('-') + 1));
    return job && segment == job_segment_name(*job) ? job : std::nullopt;
}

inline error segment_ended(const std::string& segment) {
    return {errc::not_found, "segment '" + segment + "' exists only while its job runs"};
}

struct apply_request {
    static constexpr std::string_view command = "registry.apply";
    using reply = std::vector<outcome>;

    std::string segment;
    batch operations;
    bool is_lenient = false;
};

struct wait_request {
    static constexpr std::string_view command = "registry.wait";
    using reply = std::vector<entry>;

    std::string segment;
    query wanted;
};

struct list_request {
    static constexpr std::string_view command = "registry.list";
    using reply = std::vector<tokens>;

    std::string segment;
    query wanted;
};

struct segments_request {
    static constexpr std::string_view command = "registry.segments";
    using reply = std::vector<std::string>;
};

struct drop_request {
    static constexpr std::string_view command = "registry.drop";
    using reply = void;

    std::string segment;
};

struct watch_request {
    static constexpr std::string_view command = "registry.watch";
    using reply = void;

    oob::lease::id_type lease = 0;
    std::string segment;
    query wanted;
    bool wants_existing = false;
    std::optional<std::string> trigger_name;
};

/// Confirms the first `known` events, and asks for the next.
struct events_request {
    static constexpr std::string_view command = "registry.events";
    using reply = std::vector<event>;

    oob::lease::id_type lease = 0;
    std::uint64_t known = 0;
};

/// With no condition, it removes the trigger.
struct define_request {
    static constexpr std::string_view command = "trigger.define";
    using reply = void;

    std::string segment;
    std::string trigger_name;
    std::optional<trigger> condition;
};

struct fired_request {
    static constexpr std::string_view command = "trigger.wait";
    using reply = std::uint64_t;

    std::string segment;
    std::string trigger_name;
    std::uint64_t seen = 0;
};

inline counter gate_counter(std::string gate) { return {"gates", std::move(gate)}; }

/// Counts the caller in, and waits for the gate's trigger for as long as it can still fire.
struct gate_request {
    static constexpr std::string_view command = "gate.pass";
    using reply = void;

    std::string segment;
    std::string gate;
    std::int64_t count = 0;
};

// The modex is a segment that only the server writes, with a container for each process.

inline constexpr std::string_view modex_segment = "sideband.modex";
inline constexpr std::string_view contact_key = "contact";

/// How it died, or empty if it left. It is written last of a process's entries and sorts last, so
/// whoever sees it has seen them all.
inline constexpr std::string_view departure_key = "~departed";

/// A wildcard has no token, so that all of these select the set.
inline tokens tokens_of(name set) {
    std::vector<std::string> words;
    if (set.job != any_job) words.push_back("job " + std::to_string(set.job));
    if (set.rank != any_rank) words.push_back("rank " + std::to_string(set.rank));
    return tokens(std::move(words));
}

struct modex_put {
    std::string key;
    buffer bytes;
};

struct commit_request {
    static constexpr std::string_view command = "modex.commit";
    using reply = void;

    std::vector<modex_put> puts;
};

/// Fails unless the process exists. Gives the size of its job.
struct size_request {
    static constexpr std::string_view command = "modex.size";
    using reply = int;

    name of;
};

struct contacts_request {
    static constexpr std::string_view command = "modex.contacts";
    using reply = std::vector<contact>;

    name set;
};

enum class collective : std::uint8_t { barrier, broadcast, allgather, fence };

inline std::string_view name_of(collective kind) {
    constexpr std::array<std::string_view, 4> names{"barrier", "broadcast", "allgather", "fence"};
    return names.at(static_cast<std::size_t>(kind));
}

/// A `table`: its bytes if they are few, or else a file that each rank maps.
struct table_reference {
    std::uint64_t id = 0;
    std::string path;
    std::vector<std::byte> bytes;
};

struct arrive_request {
    static constexpr std::string_view command = "collective";
    static constexpr bool is_owed = true;  ///< Once it has a number, the others are counting on it.
    using reply = std::vector<table_reference>;  ///< For a fence, all its layers, oldest first.

    group members;
    std::uint64_t number = 0;
    collective kind = collective::barrier;
    int root = 0;
    buffer contribution;
    std::uint64_t newest_known = 0;  ///< The reply gives only the ids of layers up to this one.
};

/// A collective is known by its job, its group and its number in that group.
struct collective_id {
    job_id job = 0;
    group members;
    std::uint64_t number = 0;

    friend bool operator==(const collective_id&, const collective_id&) = default;
    friend std::strong_ordering operator<=>(const collective_id&, const collective_id&) = default;
};

// Between the server and its `deputy` on each other host.

struct arrival {
    int rank = 0;
    collective kind = collective::barrier;
    int root = 0;
    buffer contribution;
};

struct report_arrivals {
    static constexpr std::string_view command = "collective.arrivals";
    using reply = void;

    collective_id at;
    std::vector<arrival> arrivals;
};

/// A rank no longer waits. Gives what it was waiting for, unless the collective has ended.
struct give_up_request {
    static constexpr std::string_view command = "collective.give_up";
    using reply = std::optional<collective_wait>;

    collective_id at;
    int rank = 0;
};

struct conclusion {
    static constexpr std::string_view command = "collective.conclusion";
    using reply = void;

    collective_id at;
    std::optional<oob::fault> failure;
    std::vector<table_reference> tables;  ///< With no bytes, if the last fence had it too.
};

/// Whether `rank`'s contribution is part of the result.
inline bool gives_bytes(const auto& call, int rank) noexcept {
    return call.kind == collective::allgather ||
           (call.kind == collective::broadcast && rank == call.root);
}

inline std::string board_path(const std::string& shared_directory, job_id job) {
    return shared_directory + "/board-" + std::to_string(job);
}

}  // namespace sideband::registry
