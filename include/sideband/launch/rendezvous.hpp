#pragma once

#include <functional>
#include <utility>

#include <sideband/core/buffer.hpp>

namespace sideband {

/// An application's own way for its processes to meet, for `sb::run` or `node::join`.
class rendezvous {
public:
    /// Fills `all` with every rank's `mine`, which are of one size, in order of rank. It may block.
    /// Every rank is called the same few times, while it joins and from the thread that does.
    using all_gather = std::function<void(bytes_view mine, writable_bytes all)>;

    /// The job's secret passes through `gather`, unless the setting `secret_file` names one.
    rendezvous(int own_rank, int job_size, all_gather function) noexcept
        : rank(own_rank), size(job_size), gather(std::move(function)) {}

    int rank;
    int size;
    all_gather gather;
};

}  // namespace sideband
