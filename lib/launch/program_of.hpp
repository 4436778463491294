#pragma once

#include <functional>

#include <sideband/launch/job_spec.hpp>

namespace sideband::launch {

/// Which of a job's programs `rank` runs. `count` gives the number of ranks in each.
template <class Programs, class Count = std::identity>
int program_index(const Programs& programs, int rank, Count count = {}) noexcept {
    int index = 0;
    for (; rank >= std::invoke(count, programs[index]); ++index)
        rank -= std::invoke(count, programs[index]);
    return index;
}

inline const program& program_of(const job_spec& spec, int rank) noexcept {
    return spec.programs[program_index(spec.programs, rank, &program::count)];
}

}  // namespace sideband::launch
