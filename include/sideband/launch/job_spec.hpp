#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include <sideband/core/name.hpp>
#include <sideband/core/time.hpp>
#include <sideband/io/host.hpp>
#include <sideband/launch/hosts.hpp>

namespace sideband {

/// One program of a job. Its words and variables reach it byte for byte, through no shell.
class program {
public:
    program() = default;
    explicit program(std::vector<std::string> words) noexcept : command(std::move(words)) {}

    template <std::convertible_to<std::string_view>... Arguments>
    explicit program(std::string_view path, const Arguments&... arguments)
        : command{std::string(path), std::string(std::string_view(arguments))...} {}

    program& set_count(int ranks) noexcept {
        count = ranks;
        return *this;
    }

    program& set_variable(std::string_view variable, std::string_view value);

    program& set_directory(std::string path) noexcept {
        directory = std::move(path);
        return *this;
    }

    template <class = void>
    auto fields() {
        return std::tie(command, count, variables, directory);
    }

    std::vector<std::string> command;
    int count = 1;
    std::vector<std::pair<std::string, std::string>> variables;  ///< On top of the creator's own.
    std::string directory;                                       ///< If empty, the creator's.
};

/// What ranks are bound to, in turn. All but `none` need hwloc.
enum class binding : std::uint8_t { none, core, numa };

inline constexpr int max_job_size = 1 << 20;

/// What to run, and how. Ranks are numbered through the programs in order.
class job_spec {
public:
    job_spec() = default;

    template <std::same_as<program>... More>
    explicit(false) job_spec(program first, More... more)
        : programs{std::move(first), std::move(more)...} {}

    /// The count of ranks. Throws `invalid_argument`, saying why, unless the job could be run.
    [[nodiscard]] int checked_size() const;

    template <class = void>
    auto fields() {
        return std::tie(programs, keep_going, grace, timeout, map_by, per_host, host_of, bind_to,
                        input_rank, merge_stderr, output_terminal, error_terminal, serves_mpi,
                        torch_environment);
    }

    std::vector<program> programs;

    /// Whether the other ranks carry on after one fails.
    bool keep_going = false;

    /// How long processes have between SIGTERM and SIGKILL, and how long those that a rank leaves
    /// behind may keep writing.
    duration grace = std::chrono::seconds(2);

    std::optional<duration> timeout;

    /// How ranks go to the launcher's hosts, as for `map_ranks`.
    mapping map_by = mapping::slot;
    int per_host = 0;

    /// In place of those two, unless it is empty: each rank's index among the launcher's hosts.
    std::vector<int> host_of;

    binding bind_to = binding::none;

    /// The rank whose standard input can be pushed to, or `any_rank`. Others read /dev/null.
    std::optional<int> input_rank;

    /// Gives each rank one descriptor for both, which keeps their order.
    bool merge_stderr = false;

    /// With a size, ranks write to a terminal instead of a pipe.
    std::optional<io::terminal_size> output_terminal;
    std::optional<io::terminal_size> error_terminal;

    /// Whether the MPI programs that ranks run form one world. Otherwise each is alone in its own.
    bool serves_mpi = true;

    /// Sets the variables that torchrun would.
    bool torch_environment = false;
};

}  // namespace sideband
