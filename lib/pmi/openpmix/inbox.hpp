#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <sideband/io/file.hpp>

#include "../pmix_server.hpp"

namespace sideband::pmi::openpmix {

/// What the work of an upcall has at hand, on its daemon's loop.
struct daemon_side {
    head_client* head;
    pmix_server* server;
    std::string namespace_stem;
};

/// Work that the library's thread hands to a daemon's loop. It is dropped when its job finishes.
struct posting {
    job_id job = 0;
    std::function<task<>(const daemon_side&)> begin;
};

/// One daemon's postings. The library serves the whole process, and its upcalls carry nothing of
/// ours but a namespace, so that is how they find their daemon.
class inbox {
public:
    inbox(io::backend& backend, std::string namespace_stem);
    inbox(inbox&&) = delete;
    ~inbox();

    /// From any thread. False if no daemon has namespaces of that stem.
    static bool post(std::string_view namespace_stem, posting work);

    /// Waits for one or more.
    task<std::vector<posting>> next();

private:
    inbox(io::backend& backend, std::string namespace_stem, std::array<int, 2> pipe);

    io::host* host_;
    std::string stem_;
    io::file bell_;
    io::descriptor rope_;
    std::vector<posting> waiting_;
};

}  // namespace sideband::pmi::openpmix
