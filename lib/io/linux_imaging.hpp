#pragma once

#include <csignal>
#include <string>
#include <string_view>
#include <vector>

#include <sys/types.h>
#include <sys/wait.h>

#include <sideband/io/imaging.hpp>

#include "linux_calls.hpp"
#include "linux_network.hpp"

namespace sideband::io {

/// linux_criu.cpp, linux_twin.cpp and linux_stand_in.cpp each define a part.
class linux_imaging final : public imaging {
public:
    explicit linux_imaging(linux_network& sockets) noexcept : sockets_(&sockets) {}

    void check(const std::string& criu, const recall& stop) override;
    std::unique_ptr<twin> make_twin(const std::string& scratch_directory,
                                    const std::function<void()>& let_go) override;
    void stand_in(const std::string& criu, const std::string& folder) override;

private:
    linux_network* sockets_;
};

/// The file, beside CRIU's own, that gives the process id which an image must get back.
inline constexpr std::string_view image_id_file = "/process-id";

/// By which the first process of its namespace tells a restored twin to go on.
inline int wake_signal() noexcept { return SIGRTMAX; }

/// Runs CRIU, and gives what it printed. Throws `not_supported`: "`attempt`: its complaints".
std::string run_criu(std::vector<std::string> command, const std::string& attempt,
                     const recall& stop);

/// All that is left in a small file or a pipe.
std::string read_rest(int descriptor, const std::string& attempt);
std::string read_whole(const std::string& path);

/// A child, which is killed unless it has been waited for.
class child_process {
public:
    explicit child_process(pid_t id) noexcept : id_(id) {}
    child_process(child_process&&) = delete;

    ~child_process() {
        if (id_ == 0) return;
        ::kill(id_, SIGKILL);
        wait();
    }

    [[nodiscard]] pid_t id() const noexcept { return id_; }

    /// Gives its status, as `waitpid` does.
    int wait() noexcept {
        int ending = -1;
        system_call([&] { return ::waitpid(id_, &ending, 0); });
        id_ = 0;
        return ending;
    }

private:
    pid_t id_;
};

}  // namespace sideband::io
