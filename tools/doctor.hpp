#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <sideband/io/backend.hpp>

namespace sideband::command {

struct doctor_options {
    bool as_json = false;
};

/// Gives status 1 if no job can run here, and 0 whatever else is lacking.
int doctor(doctor_options chosen);

struct finding {
    enum class verdict : std::uint8_t {
        ok,
        lacking,  ///< Some jobs cannot run, or run slower.
        broken,   ///< None can.
    };

    std::string_view topic;
    verdict state = verdict::ok;
    std::string detail;
    std::string advice;  ///< Empty if all is well.
};

/// Whether the limits on open files, processes and locked memory leave room for a large job.
std::vector<finding> examine_limits(io::backend& backend);

}  // namespace sideband::command
