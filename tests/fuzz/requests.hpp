#pragma once

#include <sideband/launch/session.hpp>

#include "target.hpp"

namespace fuzz {

/// Stands between the messages of one input.
inline constexpr std::string_view message_break = "\n--\n";

/// The header of `oob::rpc`, as it travels.
struct rpc_header {
    enum class kind : std::uint8_t { call, notice, cancel, release, lost, reply, failure };

    kind what = kind::call;
    std::uint64_t id = 0;
    sb::name source;
    sb::name destination = sb::launch::head_name;
    std::string_view command;
};

/// Whether `body` is the request or the reply of that command, if its struct is known here.
bool has_shape(const rpc_header& heading, std::string_view body);

/// Of each command, an empty request from a rank and from a daemon, and an empty reply.
texts bare_messages();

/// Exchanges that make sense to a head whose job 1 has three ranks.
texts example_exchanges();

}  // namespace fuzz
