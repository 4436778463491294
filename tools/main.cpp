#include <algorithm>
#include <csignal>
#include <cstdio>

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <sideband/core/operation.hpp>
#include <sideband/io/file.hpp>
#include <sideband/launch/daemon.hpp>

#include "commands.hpp"

namespace sideband::command {

task<> print(io::loop& loop, int descriptor, std::string text) {
    io::file to = io::file::borrow(loop.backend(), descriptor, io::interest::write);
    co_await to.write_all(to_bytes(text));
}

task<> complain(io::loop& loop, std::string text) {
    static_cast<void>(co_await as_result(print(loop, STDERR_FILENO, std::move(text))));
}

std::string quote_command(const std::vector<std::string>& words) {
    std::string line;
    for (const std::string& word : words) {
        const bool is_plain = !word.empty() && std::ranges::all_of(word, [](unsigned char letter) {
            return letter > ' ' && letter != '"' && letter != '\'' && letter != '\\' &&
                   letter != 0x7f;
        });
        line += (line.empty() ? "" : " ") + (is_plain ? word : fmt::format("{:?}", word));
    }
    return line;
}

namespace {

/// A shell goes on with its script unless the command that it waits for dies of the Ctrl-C.
void die_of_interrupt() {
    sigset_t interrupt;
    ::sigemptyset(&interrupt);
    ::sigaddset(&interrupt, SIGINT);
    ::pthread_sigmask(SIG_UNBLOCK, &interrupt, nullptr);
    static_cast<void>(std::raise(SIGINT));
}

int dispatch(std::span<char* const> arguments) {
    // If one of these were closed, a socket of ours would take its number and get its traffic.
    for (int each = 0; each <= STDERR_FILENO; ++each) {
        if (::fcntl(each, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
    }
    auto chosen = parse_command_line(arguments);
    if (const int* status = std::get_if<int>(&chosen)) return *status;
    if (std::holds_alternative<daemon_options>(chosen)) {
        launch::run_daemon();
        return 0;
    }
    if (const auto* options = std::get_if<doctor_options>(&chosen)) return doctor(*options);

    settings preferred;
    if (const auto* options = std::get_if<run_options>(&chosen)) {
        // The ranks have more use for the cores.
        preferred.spin = duration::zero();
        if (options->plaintext) preferred.plaintext = true;
    }
    io::loop loop(preferred);
    if (auto* options = std::get_if<run_options>(&chosen)) {
        const ending end = loop.run(run(loop, std::move(*options)));
        if (end.is_by_interrupt) die_of_interrupt();
        return end.status;
    }
    if (auto* options = std::get_if<registry_options>(&chosen)) {
        return loop.run(use_registry(loop, std::move(*options)));
    }
    if (auto* options = std::get_if<checkpoint_options>(&chosen))
        return loop.run(checkpoint(loop, std::move(*options)));
    if (auto* options = std::get_if<snapshots_options>(&chosen))
        return loop.run(list_snapshots(loop, std::move(*options)));
    return loop.run(inspect(loop, std::get<tool_options>(std::move(chosen))));
}

}  // namespace
}  // namespace sideband::command

int main(int count, char** arguments) {
    try {
        return sideband::command::dispatch({arguments, static_cast<std::size_t>(count)});
    } catch (const sideband::error& failure) {
        if (failure.code() == std::errc::broken_pipe) return 128 + SIGPIPE;
        // Nothing more can be done if standard error fails too.
        static_cast<void>(
            std::fputs(fmt::format("sideband: {}\n", failure.what()).c_str(), stderr));
        return failure.code() == sideband::errc::invalid_argument ? sideband::command::usage_status
                                                                  : 1;
    }
}
