// A rank that starts a job of helpers, and talks to them:  sideband run ./spawn

#include <string>

#include <fmt/core.h>

#include <sideband/sideband.hpp>

namespace sb = sideband;

namespace {

constexpr sb::tag number{1};
constexpr sb::tag square{2};

sb::task<int> help(sb::node& self, sb::name parent) {
    const sb::message asked = co_await self.recv(parent, number);
    const int value = sb::unpack<int>(asked);
    co_await self.send(parent, square, sb::pack(value * value));
    co_return 0;
}

sb::task<int> delegate(sb::node& self, std::string own_path) {
    if (const auto parent = self.parent()) co_return co_await help(self, *parent);

    const sb::job helpers = co_await self.launcher().launch(sb::program(own_path).set_count(3));
    for (int rank = 0; rank < helpers.size(); ++rank) {
        co_await self.send(helpers.rank(rank), number, sb::pack(rank + 1));
    }
    int sum = 0;
    for (int i = 0; i < helpers.size(); ++i) {
        const sb::message reply = co_await self.recv(helpers.all(), square);
        sum += sb::unpack<int>(reply);
    }
    fmt::print("1 + 4 + 9 = {}\n", sum);
    const sb::job_result outcome = co_await helpers.wait();
    co_return outcome.status;
}

}  // namespace

int main(int /*argc*/, char** argv) { return sb::run(delegate, argv[0]); }
