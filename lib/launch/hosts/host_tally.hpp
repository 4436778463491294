#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <sideband/launch/hosts.hpp>

namespace sideband::launch {

/// What `[user@]pattern[:slots]` says.
struct host_mention {
    explicit host_mention(std::string_view text);

    std::vector<std::string> names;
    std::string user;
    std::optional<int> slots;  ///< 0 for `*`.
    int port = 0;
    int max_slots = 0;
};

/// Merges mentions into one entry for each host, in the order that they were first named.
class host_tally {
public:
    /// A mention that gives no slots adds one.
    void add(const host_mention& mention);

    /// A host that was named once, and with no slots, gets `default_slots`, or its `max_slots`.
    std::vector<host_entry> finish(int default_slots) &&;

private:
    struct record {
        host_entry host;
        bool has_default_slots = false;
    };

    std::size_t mentions_ = 0;
    std::vector<record> records_;
    std::unordered_map<std::string, std::size_t> index_;
};

}  // namespace sideband::launch
