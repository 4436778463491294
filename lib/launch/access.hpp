#pragma once

#include <sideband/iof/client.hpp>
#include <sideband/oob/rpc.hpp>

#include "protocol.hpp"

namespace sideband::launch {

/// A launcher's way to the head, which differs for the head's own process, a rank and a tool.
class access {
public:
    access(access&&) = delete;
    virtual ~access() = default;

    virtual oob::rpc& rpc() noexcept = 0;
    virtual iof::client& streams() noexcept = 0;

    /// This process has made a job, and may go on to message it.
    virtual void on_created(job_facts /*made*/) {}

    /// This process is about to stand still, or has done so.
    virtual task<> set_silence_expected(bool /*is_so*/) { co_return; }

protected:
    access() = default;
};

}  // namespace sideband::launch
