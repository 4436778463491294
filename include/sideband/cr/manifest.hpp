#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <system_error>
#include <tuple>
#include <vector>

#include <sideband/core/error.hpp>
#include <sideband/launch/job_spec.hpp>

namespace sideband::cr {

/// Of the manifest and the data files together. Every release reads all earlier versions.
inline constexpr int format_version = 1;

/// A directory's snapshots count up from 1.
using snapshot_number = std::uint64_t;

/// A file that has been written durably, and what it must still look like.
struct stored_file {
    std::string name;  ///< Within the snapshot's directory.
    std::uint64_t size = 0;
    std::uint64_t checksum = 0;

    friend bool operator==(const stored_file&, const stored_file&) = default;
};

/// All that one process wrote for a snapshot.
using part = std::vector<stored_file>;

/// What a snapshot holds, and how to run its job again. Strings are kept byte for byte.
class manifest {
public:
    /// Of all its files.
    [[nodiscard]] std::uint64_t size_bytes() const noexcept {
        std::uint64_t total = 0;
        for (const stored_file& each : job) total += each.size;
        for (const part& files : ranks) {
            for (const stored_file& each : files) total += each.size;
        }
        return total;
    }

    template <class = void>
    auto fields() {
        return std::tie(number, created_seconds, checkpointer, programs, options, job, ranks);
    }

    snapshot_number number = 0;
    std::int64_t created_seconds = 0;  ///< Since 1970, in UTC.
    std::string checkpointer;
    std::vector<program> programs;
    std::map<std::string, std::string> options;
    part job;                 ///< What belongs to no one rank.
    std::vector<part> ranks;  ///< One for each.
};

/// The code of an error which says that a stored file is missing, cut short or changed. An older
/// snapshot may still serve.
inline std::error_code damaged() noexcept { return std::make_error_code(std::errc::bad_message); }

}  // namespace sideband::cr
