#pragma once

#include <algorithm>
#include <cctype>
#include <chrono>
#include <string>
#include <vector>

#include "../tree_protocol.hpp"

namespace sideband::launch {

inline std::string quote_for_shell(const std::string& word) {
    const bool is_plain = std::ranges::all_of(word, [](unsigned char letter) {
        return std::isalnum(letter) != 0 ||
               std::string_view("/._-+,:").find(static_cast<char>(letter)) !=
                   std::string_view::npos;
    });
    if (is_plain && !word.empty()) return word;
    std::string quoted = "'";
    for (const char letter : word) quoted += letter == '\'' ? R"('\'')" : std::string(1, letter);
    return quoted + "'";
}

/// For any agent that is called as ssh is, and hands its last words to a shell.
inline std::vector<std::string> remote_shell_command(std::vector<std::string> agent,
                                                     const tree_rules& rules,
                                                     const host_entry& host) {
    if (host.port != 0) agent.insert(agent.end(), {"-p", std::to_string(host.port)});
    agent.insert(agent.end(), {host.user.empty() ? host.name : host.user + '@' + host.name,
                               quote_for_shell(rules.daemon_program), "daemon"});
    return agent;
}

inline std::vector<std::string> ssh_command(const tree_rules& rules, const host_entry& host) {
    // So that it ends by itself, even if its host is cut off and we have been killed.
    const auto interval = std::chrono::ceil<std::chrono::seconds>(
        std::min<duration>(rules.heartbeat_timeout, std::chrono::hours(1)));
    return remote_shell_command({"ssh", "-x", "-T", "-o", "BatchMode=yes", "-o",
                                 "ServerAliveInterval=" + std::to_string(interval.count())},
                                rules, host);
}

}  // namespace sideband::launch
