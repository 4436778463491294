#include "linux_storage.hpp"

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <filesystem>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "linux_threads.hpp"
#include "start_failure.hpp"

namespace sideband::io {
namespace {

class linux_side_thread final : public side_thread {
public:
    explicit linux_side_thread(std::function<void()> work)
        : work_(std::move(work)), event_(make_event()), thread_(start_without_signals([this] {
              work_();
              has_ended_ = true;
              ::eventfd_write(event_.get(), 1);
          })) {}

    linux_side_thread(linux_side_thread&&) = delete;
    ~linux_side_thread() override { thread_.join(); }

    [[nodiscard]] int descriptor() const noexcept override { return event_.get(); }
    [[nodiscard]] bool has_ended() const noexcept override { return has_ended_; }

private:
    std::function<void()> work_;
    scoped_descriptor event_;
    std::atomic<bool> has_ended_ = false;
    std::thread thread_;
};

}  // namespace

std::unique_ptr<side_thread> linux_storage::run_aside(std::function<void()> work) {
    try {
        return std::make_unique<linux_side_thread>(std::move(work));
    } catch (const std::system_error& failure) {
        throw start_failure(failure.code().value(), "cannot start a thread");
    }
}

std::optional<std::uint64_t> linux_storage::size_of(const std::string& path) {
    struct stat about{};
    const status found = system_call([&] { return ::stat(path.c_str(), &about); });
    if (found.error == ENOENT || found.error == ENOTDIR) return std::nullopt;
    if (found.failed()) throw system_failure(found.error, "cannot read " + path);
    if (!S_ISREG(about.st_mode)) return std::nullopt;
    return about.st_size;
}

std::vector<std::string> linux_storage::list(const std::string& directory) {
    std::vector<std::string> names;
    std::error_code problem;
    for (std::filesystem::directory_iterator each(directory, problem), end; each != end;
         each.increment(problem)) {
        names.push_back(each->path().filename());
    }
    if (problem && problem != std::errc::no_such_file_or_directory)
        throw system_failure(problem.value(), "cannot list " + directory);
    std::ranges::sort(names);
    return names;
}

void linux_storage::make_directory(const std::string& path) {
    const auto make = [&] { return system_call([&] { return ::mkdir(path.c_str(), S_IRWXU); }); };
    status made = make();
    const std::filesystem::path parent = std::filesystem::path(path).parent_path();
    if (made.error == ENOENT && parent.has_relative_path()) {
        make_directory(parent);
        sync(parent / "..");
        made = make();
    }
    std::error_code ignored;
    if (made.failed() && !std::filesystem::is_directory(path, ignored))
        throw system_failure(made.error == EEXIST ? ENOTDIR : made.error, "cannot create " + path);
}

void linux_storage::rename(const std::string& from, const std::string& to) {
    checked_call("cannot rename " + from + " to " + to,
                 [&] { return std::rename(from.c_str(), to.c_str()); });
}

void linux_storage::sync(const std::string& path) {
    const std::string attempt = "cannot write " + path;
    const scoped_descriptor file(
        checked_call(attempt, [&] { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC); }));
    const status synced = system_call([&] { return ::fsync(file.get()); });
    // Some network file systems have nothing to do for a directory, and say so.
    if (synced.failed() && synced.error != EINVAL) throw system_failure(synced.error, attempt);
}

void linux_storage::remove(const std::string& path) noexcept {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
}

std::optional<int> linux_storage::lock(const std::string& path, bytes_view note) {
    const std::string attempt = "cannot lock " + path;
    scoped_descriptor file(checked_call(attempt, [&] {
        return ::open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
    }));
    const status locked = system_call([&] { return ::flock(file.get(), LOCK_EX | LOCK_NB); });
    if (locked.would_block()) return std::nullopt;
    if (locked.failed()) throw system_failure(locked.error, attempt);
    // Over the last holder's note, which takes no more room on a disk that has since filled.
    checked_call(attempt, [&] { return ::write(file.get(), note.data(), note.size()); });
    checked_call(attempt, [&] { return ::ftruncate(file.get(), static_cast<off_t>(note.size())); });
    checked_call(attempt, [&] { return ::fdatasync(file.get()); });
    return file.release();
}

}  // namespace sideband::io
