#pragma once

#include <string>

#include <nlohmann/json.hpp>

namespace sideband::command {

/// With a newline. Arguments and paths need not be UTF-8.
inline std::string json_text(const nlohmann::ordered_json& value, int indent = 2) {
    return value.dump(indent, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + '\n';
}

}  // namespace sideband::command
