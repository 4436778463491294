#pragma once

#include <string>

#include <sideband/cr/manifest.hpp>

namespace sideband::cr {

std::string to_json_text(const manifest& contents);

/// Throws `damaged()` or `version_mismatch`, naming `path`.
manifest from_json_text(std::string text, const std::string& path);

}  // namespace sideband::cr
