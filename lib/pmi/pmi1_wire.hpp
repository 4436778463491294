#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <sideband/launch/job_spec.hpp>

/// The text of PMI-1. Nothing here does I/O, and bad input throws `protocol_violation`.
namespace sideband::pmi {

using pmi1_pairs = std::map<std::string, std::string, std::less<>>;

/// One request's `key=value` pairs.
class pmi1_fields {
public:
    /// Of a key that is repeated, the last counts. Gives the place of the value.
    std::string& add(std::string_view pair);

    [[nodiscard]] bool has(std::string_view key) const { return pairs_.contains(key); }
    [[nodiscard]] const std::string& text(std::string_view key) const;
    [[nodiscard]] int number(std::string_view key) const;

private:
    pmi1_pairs pairs_;
};

class pmi1_request {
public:
    std::string command;
    pmi1_fields fields;

    // For "spawn", in place of the fields.
    std::vector<program> programs;
    pmi1_pairs preput;  ///< What the children's store is to begin with.
};

/// Cuts what a client sends into requests. Its memory is bounded by one request and one `feed`.
class pmi1_parser {
public:
    static constexpr std::size_t max_line_size = std::size_t{64} << 10U;

    /// Of all the lines of a spawn.
    static constexpr std::size_t max_request_size = std::size_t{1} << 20U;

    void feed(std::string_view bytes);

    /// Empty if it needs more bytes. It must not be called again once it has thrown.
    std::optional<pmi1_request> next();

private:
    std::optional<pmi1_request> take_line(std::string_view line);
    std::optional<pmi1_request> end_block();

    std::string unread_;
    std::size_t position_ = 0;
    std::size_t request_size_ = 0;
    std::optional<pmi1_fields> block_;  ///< One program of a spawn.
    pmi1_request spawn_;
};

/// The value of `PMI_process_mapping`, unless that would be too long for MPICH 4. `node_of` numbers
/// nodes in order of their first ranks.
std::optional<std::string> process_mapping(std::span<const int> node_of);

}  // namespace sideband::pmi
