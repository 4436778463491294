// Runs a file of shell commands, one a line, a few at a time, and retries those that fail:
//
//     ./task_farm FILE [SLOTS [ATTEMPTS]]

#include <cerrno>
#include <deque>
#include <fstream>
#include <string>

#include <fmt/core.h>

#include <sideband/sideband.hpp>

namespace sb = sideband;

namespace {

struct farm {
    std::deque<std::string> commands;
    int slots = 0;
    int attempts = 0;
    int failed = 0;
};

std::deque<std::string> read_commands(const std::string& path) {
    constexpr std::string_view byte_order_mark = "\xef\xbb\xbf";
    std::ifstream file(path);
    std::deque<std::string> commands;
    for (std::string line; std::getline(file, line);) {
        if (line.starts_with(byte_order_mark)) line.erase(0, byte_order_mark.size());
        if (line.ends_with('\r')) line.pop_back();
        const std::size_t first = line.find_first_not_of(" \t");
        if (first != std::string::npos && line[first] != '#') commands.push_back(line);
    }
    if (!file.eof() || file.bad()) throw sb::system_failure(errno, "cannot read " + path);
    return commands;
}

sb::task<bool> attempt(sb::launcher& launcher, const std::string& command, int number) {
    const sb::job job = co_await launcher.create(sb::program("sh", "-c", command));
    // A start that fails is an attempt like any other, and the result says so.
    static_cast<void>(co_await sb::as_result(job.start()));
    const sb::job_result outcome = co_await job.wait();
    if (!outcome.succeeded())
        fmt::print(stderr, "attempt {} gave status {}: {}\n", number, outcome.status, command);
    co_return outcome.succeeded();
}

sb::task<> fill_slot(sb::launcher& launcher, farm& work) {
    while (!work.commands.empty()) {
        const std::string command = std::move(work.commands.front());
        work.commands.pop_front();
        bool succeeded = false;
        for (int number = 1; number <= work.attempts && !succeeded; ++number) {
            succeeded = co_await attempt(launcher, command, number);
        }
        if (!succeeded) ++work.failed;
    }
}

sb::task<int> run_farm(sb::io::loop& loop, farm work) {
    const std::size_t total = work.commands.size();
    sb::launcher launcher(loop);
    co_await launcher.iof().pull(sb::any_peer, sb::iof::out_and_err(), 1);
    co_await sb::with_scope([&](sb::scope& slots) -> sb::task<> {
        for (int i = 0; i < work.slots; ++i) slots.spawn(fill_slot(launcher, work));
        co_return;
    });
    co_await launcher.shutdown();
    fmt::print(stderr, "{} of {} commands failed\n", work.failed, total);
    co_return work.failed == 0 ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) try {
    const int slots = argc > 2 ? std::atoi(argv[2]) : 4;
    const int attempts = argc > 3 ? std::atoi(argv[3]) : 3;
    if (argc < 2 || slots < 1 || attempts < 1)
        throw std::invalid_argument("usage: task_farm FILE [SLOTS [ATTEMPTS]]");
    sb::io::loop loop;
    return loop.run(run_farm(loop, {read_commands(argv[1]), slots, attempts}));
} catch (const std::exception& failure) {
    fmt::print(stderr, "{}\n", failure.what());
    return 2;
}
