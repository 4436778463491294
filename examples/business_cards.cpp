// Wires up a data plane of the program's own: each rank listens on a plain socket, publishes its
// port, and connects to its neighbour's.
//
//     sideband run -n 4 ./business_cards

#include <cerrno>
#include <cstdint>

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <sideband/sideband.hpp>

namespace sb = sideband;

namespace {

int checked(auto returned, const char* call) {
    if (returned < 0) throw sb::system_failure(errno, call);
    return static_cast<int>(returned);
}

sb::task<> wire_up(sb::node& self) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* const generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    const int listener = checked(::socket(AF_INET, SOCK_STREAM, 0), "socket");
    checked(::bind(listener, generic, size), "bind");
    checked(::listen(listener, 1), "listen");
    checked(::getsockname(listener, generic, &size), "getsockname");

    // Only a component of the same kind, name and version will find this card.
    const sb::modex_key card("transport", "tcp", 1, 0);
    self.modex().put(card, sb::pack(ntohs(address.sin_port)));
    co_await self.fence();
    const auto theirs = co_await self.modex().get(self.peer((self.rank() + 1) % self.size()), card);
    address.sin_port = htons(sb::unpack<std::uint16_t>(theirs));

    const int out = checked(::socket(AF_INET, SOCK_STREAM, 0), "socket");
    checked(::connect(out, generic, size), "connect");
    int greeting = self.rank();
    checked(::send(out, &greeting, sizeof greeting, 0), "send");
    const int in = checked(::accept(listener, nullptr, nullptr), "accept");
    checked(::recv(in, &greeting, sizeof greeting, MSG_WAITALL), "recv");
    fmt::print("rank {} was greeted by rank {}\n", self.rank(), greeting);
    for (const int each : {listener, out, in}) ::close(each);
}

}  // namespace

int main() { return sb::run(wire_up); }
