// Start-up for the contenders that have no launcher of their own.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.hpp"

namespace bench {

/// A socket that listens on a free loopback port until the process ends. Made before the ranks are
/// forked, it tells all of them where to meet.
struct listener {
    int descriptor = checked(socket(AF_INET, SOCK_STREAM, 0), "socket");
    sockaddr_in address{};

    listener() {
        address.sin_family = AF_INET;
        address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
        socklen_t length = sizeof address;
        checked(bind(descriptor, reinterpret_cast<sockaddr*>(&address), length), "bind");
        checked(getsockname(descriptor, reinterpret_cast<sockaddr*>(&address), &length), "name");
        checked(listen(descriptor, 1), "listen");
    }
};

/// Calls `run_rank(rank)` in a child for each rank, and gives every process its exit status. The
/// parent returns at the first failure, which takes the other ranks down with it.
int fork_ranks(int ranks, auto run_rank) {
    for (int rank = 0; rank < ranks; ++rank) {
        if (checked(fork(), "fork") != 0) continue;
        run_rank(rank);
        return 0;
    }
    for (int status = 0; wait(&status) > 0;)
        if (status != 0) return 1;
    return 0;
}

}  // namespace bench
