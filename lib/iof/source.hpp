#pragma once

#include <cstdint>
#include <optional>

#include <sideband/core/condition.hpp>
#include <sideband/io/file.hpp>
#include <sideband/io/loop.hpp>
#include <sideband/iof/hub.hpp>

#include "line_assembler.hpp"

namespace sideband::iof {

/// Reads a descriptor into the hub, no faster than the slowest reader takes it.
class source {
public:
    /// `scratch` may be shared, since it is not held across a suspension.
    source(io::loop& loop, hub& to, io::file from, flow way, name who, stream which,
           writable_bytes scratch);

    /// Until the end of the stream, which it passes on.
    task<> run();

    /// Ends once all that had been written to the descriptor has been passed on.
    task<> drain();

    /// Drains, and ends the stream whether or not it still has writers.
    void stop() noexcept;

    [[nodiscard]] std::uint64_t bytes_moved() const noexcept { return moved_; }

private:
    task<> pass_on_all();
    task<> pump();
    task<io::status> read(bool patiently);
    io::status try_read();
    task<bool> emit(buffer bytes);
    void interrupt() noexcept;

    io::loop* loop_;
    hub* hub_;
    std::optional<io::file> from_;  ///< Empty once it has been read to the end.
    flow way_;
    name who_;
    stream which_;
    writable_bytes scratch_;
    std::optional<line_assembler> lines_;
    buffer ready_;
    cancellable* waiting_ = nullptr;
    std::uint64_t moved_ = 0;
    std::uint64_t drains_asked_ = 0;
    std::uint64_t drains_done_ = 0;
    bool stopping_ = false;
    bool had_reader_ = false;
    condition drained_;
};

}  // namespace sideband::iof
