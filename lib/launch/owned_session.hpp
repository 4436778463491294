#pragma once

#include <sideband/io/host.hpp>
#include <sideband/launch/session.hpp>

namespace sideband::launch {

/// A new session, whose directory goes when this does.
class owned_session : public session {
public:
    explicit owned_session(io::loop& loop, int number = 0, bytes_view secret_material = {})
        : session(create(loop, number, secret_material)), host_(&loop.backend().host()) {}
    owned_session(owned_session&&) = delete;
    ~owned_session() { host_->remove(directory); }

private:
    io::host* host_;
};

}  // namespace sideband::launch
