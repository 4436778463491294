#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <sideband/core/task.hpp>
#include <sideband/iof/chunk.hpp>

namespace sideband::iof {

/// Output goes from one process to whoever listens. Input goes from anyone to a set of processes.
enum class flow : std::uint8_t { output, input };

/// What a reader asks for.
struct selection {
    iof::flow flow = flow::output;
    name set;
    stream_set streams;
    bool follows = true;     ///< If not, it gets only what has been retained.
    bool is_sink = false;    ///< It feeds a descriptor, so a flush waits for it.
    bool is_record = false;  ///< It keeps files, and so is told of checkpoints and restarts.
};

/// One reader's queue at the hub. Sources wait while it is full.
class tap {
public:
    tap(tap&&) = delete;
    virtual ~tap() = default;

    /// Confirms that the first `done` chunks of all have been dealt with, and gives those that come
    /// next; none at the end. So a fetch that is cancelled loses nothing.
    virtual task<std::vector<chunk>> fetch(std::uint64_t done) = 0;

protected:
    tap() = default;
};

/// Where all streams meet: the head's router itself, or a proxy for it.
class hub {
public:
    hub(hub&&) = delete;
    virtual ~hub() = default;

    /// Queues `sent` for each reader, and ends when all have room for more. False if it had none.
    virtual task<bool> emit(flow way, chunk sent) = 0;

    /// Says that a stream has a source, even if an earlier one ended it. If this process goes
    /// without emitting the stream's end, the hub does that.
    virtual task<> begin_stream(flow way, name who, stream which) = 0;

    virtual task<std::unique_ptr<tap>> open(const selection& wanted) = 0;
    virtual task<> retain(name set, std::size_t bytes) = 0;
    virtual task<> flush(name set) = 0;

    /// From a reader that `is_record`: its files could not be made durable.
    virtual task<> report_unsynced(std::string cause) = 0;

protected:
    hub() = default;
};

}  // namespace sideband::iof
