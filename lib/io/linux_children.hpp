#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <sys/wait.h>

#include "linux_calls.hpp"

/// For the short-lived children that checkpoints make.
namespace sideband::io {

class recall;

struct mapping_line {
    std::uintptr_t start = 0;
    std::uintptr_t end = 0;
    bool is_shared = false;
    std::string text;
};

/// Of this process, in order.
std::vector<mapping_line> list_mappings();

/// Blocks until `descriptor` can be read, or throws if it is recalled.
void block_until_readable(int descriptor, const recall& stop);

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
