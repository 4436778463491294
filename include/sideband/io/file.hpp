#pragma once

#include <string>
#include <utility>

#include <sideband/core/error.hpp>
#include <sideband/core/task.hpp>
#include <sideband/io/descriptor.hpp>
#include <sideband/io/host.hpp>

namespace sideband::io {

/// A pipe, terminal, socket or regular file, read or written as a stream without blocking.
class file {
public:
    /// Takes over `handle`. Errors call it `label`.
    file(backend& owner, file_handle handle, std::string label)
        : host_(&owner.host()),
          descriptor_(owner, handle.number),
          handle_(handle),
          label_(std::move(label)) {}

    /// A copy of the caller's descriptor, whose flags and terminal modes stay as they are.
    static file borrow(backend& owner, int descriptor, interest use);

    [[nodiscard]] int number() const noexcept { return handle_.number; }
    [[nodiscard]] const std::string& label() const noexcept { return label_; }

    status try_read(writable_bytes into) noexcept { return note_size(host_->read(handle_, into)); }

    /// Fails with the system's error.
    task<> write_all(bytes_view from);

private:
    /// A transfer that fills a pipe of the default size shows that a larger one would pay.
    status note_size(status moved) noexcept {
        constexpr std::size_t most_of_a_pipe = std::size_t{48} << 10U;
        if (moved.value >= most_of_a_pipe && !std::exchange(enlarged_, true))
            host_->enlarge_pipe(number());
        return moved;
    }

    host* host_;
    descriptor descriptor_;
    file_handle handle_;
    std::string label_;
    bool enlarged_ = false;
};

}  // namespace sideband::io
