// A user's program. Alone, it launches three ranks of itself; as a rank, it greets the next.

#include <cstdlib>
#include <string>

#include <fmt/core.h>

#include <sideband/sideband.hpp>

namespace sb = sideband;

namespace {

sb::task<int> greet(sb::node& self) {
    constexpr sb::tag greeting{1};
    co_await self.send(self.peer((self.rank() + 1) % self.size()), greeting, sb::pack(self.rank()));
    const sb::message got = co_await self.recv(sb::any_peer, greeting);
    fmt::print("{} heard from {}\n", self.rank(), sb::unpack<int>(got));
    co_return 0;
}

sb::task<int> launch(sb::io::loop& loop, std::string path) {
    sb::launcher launcher(loop);
    const sb::job_spec spec(sb::program(path).set_count(3));
    const sb::job job = co_await launcher.create(spec);
    co_await launcher.iof().pull(job.all(), sb::iof::out_and_err(), 1);
    co_await job.start();
    const sb::job_result outcome = co_await job.wait();
    co_await launcher.shutdown();
    co_return outcome.status;
}

}  // namespace

int main(int /*count*/, char** arguments) {
    if (std::getenv("SIDEBAND_RANK") != nullptr) return sb::run(greet);
    sb::io::loop loop;
    return loop.run(launch(loop, arguments[0]));
}
