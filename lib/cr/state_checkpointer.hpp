#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <sideband/cr/protected_object.hpp>
#include <sideband/cr/sections.hpp>
#include <sideband/oob/endpoint.hpp>

#include "checkpointer.hpp"

namespace sideband::cr {

/// Saves what the application has protected, and the messages that it has not been given.
class state_checkpointer final : public checkpointer {
public:
    explicit state_checkpointer(endpoint& self) noexcept : self_(&self) {}

    void add(std::string key, std::unique_ptr<protected_object> object);

    task<part> save(std::string directory) override;
    void begin_save(std::string directory) override;
    task<part> finish_save() override;
    void abandon_save() noexcept override { writing_.reset(); }
    task<> load(std::string directory, part files) override;

private:
    using scratch = std::deque<buffer>;

    std::vector<section> capture(scratch& made);
    void check_keys(const std::vector<section_heading>& saved) const;
    writable_bytes make_room(const section_heading& saved, buffer& spare);
    [[nodiscard]] std::string file_name() const;

    endpoint* self_;
    std::map<std::string, std::unique_ptr<protected_object>> objects_;
    std::optional<background_write> writing_;
};

}  // namespace sideband::cr
