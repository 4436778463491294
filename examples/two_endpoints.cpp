// Two endpoints that talk with no launcher. They could as well be in two processes: all that they
// share is a secret, and the server's contact string.

#include <chrono>
#include <string>

#include <fmt/core.h>

#include <sideband/sideband.hpp>

namespace sb = sideband;
using namespace std::chrono_literals;

namespace {

constexpr sb::tag question{1};
constexpr sb::tag answer{2};

sb::task<> serve(sb::endpoint& self) {
    const sb::message asked = co_await self.recv(sb::any_peer, question);
    const auto [a, b] = sb::unpack<int, int>(asked);
    co_await self.send(asked.source(), answer, sb::pack(a * b));
    co_await self.close();
}

sb::task<> ask(sb::endpoint& self, std::string server_contact) {
    const sb::name server = sb::parse_contact(server_contact).who;
    self.set_contact(server_contact);
    const sb::duration trip = co_await self.ping(server, 5s);
    fmt::print("{} answers in {}\n", server_contact, sb::format_duration(trip));

    co_await self.send(server, question, sb::pack(6, 7));
    const sb::message reply = co_await sb::with_timeout(self.recv(server, answer), 5s);
    fmt::print("6 x 7 = {}\n", sb::unpack<int>(reply));
    co_await self.close();
}

sb::task<> talk(sb::io::loop& loop) {
    const sb::secret key = sb::secret::generate();
    sb::endpoint server(loop, {1, 0}, key, "127.0.0.1:0");
    sb::endpoint client(loop, {1, 1}, key, "127.0.0.1:0");
    co_await sb::when_all(serve(server), ask(client, to_string(server.contact())));
}

}  // namespace

int main() {
    sb::io::loop loop;
    loop.run(talk(loop));
}
