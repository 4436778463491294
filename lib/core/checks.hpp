#pragma once

#include <string>

#include <fmt/format.h>

#include <sideband/core/error.hpp>

/// Refusals that several layers make, so that each is worded once.
namespace sideband {

/// Throws `invalid_argument`.
inline void require(bool holds, const std::string& problem) {
    if (!holds) throw error(errc::invalid_argument, problem);
}

inline error not_one_process(name set) {
    return {errc::invalid_argument, fmt::format("{} is not the name of one process", set)};
}

/// For a peer whose rank is past the end of its job.
inline error no_such_peer(errc code, name peer, int job_size) {
    return {code, fmt::format("there is no {}: its job has {} ranks", peer, job_size), peer};
}

/// Throws `code` unless `targets` is the whole job or one of its ranks.
inline void check_targets(errc code, name targets, int job_size) {
    if (targets.rank >= any_rank && targets.rank < job_size) return;
    throw error(
        code, fmt::format("job {} has no rank {}: it has {}", targets.job, targets.rank, job_size));
}

}  // namespace sideband
