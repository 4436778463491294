#pragma once

#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <sideband/cr/protected_object.hpp>
#include <sideband/cr/sections.hpp>
#include <sideband/oob/endpoint.hpp>

namespace sideband::cr {

/// What the application has protected, and the messages that it has not been given, as sections for
/// a checkpointer to store. It does no I/O.
class protected_state {
public:
    /// Holds the bytes that lie nowhere else.
    using scratch = std::deque<buffer>;

    explicit protected_state(endpoint& self) noexcept : self_(&self) {}

    void add(std::string key, std::unique_ptr<protected_object> object);

    std::vector<section> capture(scratch& made);

    /// Gives the memory to read each section into. Throws `wrong_type`, naming the object, if they
    /// are not of this program.
    std::vector<writable_bytes> make_room(std::span<const section_heading> saved, scratch& spare);

    /// Those rooms have been filled.
    void adopt(std::span<const section_heading> saved, std::span<const writable_bytes> rooms);

private:
    void check_keys(std::span<const section_heading> saved) const;

    endpoint* self_;
    std::map<std::string, std::unique_ptr<protected_object>> objects_;
};

}  // namespace sideband::cr
