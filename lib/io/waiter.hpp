#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include <sideband/io/backend.hpp>

namespace sideband::io {

/// How a real backend waits for readiness. The calls are those of `backend`.
class waiter {
public:
    using token = backend::token;

    waiter(waiter&&) = delete;
    virtual ~waiter() = default;

    [[nodiscard]] virtual std::string_view name() const noexcept = 0;
    [[nodiscard]] virtual int pollable_descriptor() const noexcept { return -1; }

    virtual void arm(token id, int descriptor, interest wanted) = 0;
    virtual void disarm(token id, int descriptor) noexcept = 0;

    /// Blocks for at most `limit`, and may end early with nothing.
    virtual std::size_t wait(duration limit, std::span<token> ready) = 0;

    /// Lets go of the files whose waits were disarmed, so that closing them counts.
    virtual void release_files() noexcept {}

protected:
    waiter() = default;
};

/// Each throws the system's refusal.
std::unique_ptr<waiter> make_uring_waiter();
std::unique_ptr<waiter> make_epoll_waiter();

}  // namespace sideband::io
