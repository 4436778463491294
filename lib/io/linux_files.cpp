#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "linux_calls.hpp"
#include "linux_host.hpp"

namespace sideband::io {

namespace fs = std::filesystem;

namespace {

int open_to_read(const std::string& path) {
    return checked_call("cannot read " + path,
                        [&] { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC); });
}

/// As `checked_call`, for one that may pass the limit on a file's size, which raises a signal.
template <class Call>
int checked_growth(std::string_view attempt, Call call) {
    const signal_mask quiet(SIG_BLOCK, SIGXFSZ);
    const status outcome = system_call(call);
    if (outcome.error == EFBIG) quiet.discard_pending();
    if (outcome.failed()) throw system_failure(outcome.error, attempt);
    return static_cast<int>(outcome.value);
}

std::shared_ptr<std::byte> map_shared(const scoped_descriptor& file, std::size_t size,
                                      int protection, const std::string& attempt) {
    void* const start = ::mmap(nullptr, size, protection, MAP_SHARED, file.get(), 0);
    if (start == MAP_FAILED) throw system_failure(errno, attempt);
    return {static_cast<std::byte*>(start), [size](std::byte* mapped) { ::munmap(mapped, size); }};
}

}  // namespace

int linux_host::create_file(const std::string& path) {
    return checked_call("cannot create " + path, [&] {
        return ::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR);
    });
}

int linux_host::continue_file(const std::string& path, std::uint64_t size) {
    std::error_code unknown;
    if (const auto present = fs::file_size(path, unknown); !unknown) {
        if (present < size) {
            throw error(
                errc::conflict,
                fmt::format("{} has {} bytes, and had {} at the snapshot: going on would "
                            "leave a gap in it, so move it away or choose an older snapshot",
                            path, present, size));
        }
        checked_call("cannot cut back " + path,
                     [&] { return ::truncate(path.c_str(), static_cast<off_t>(size)); });
    }
    return checked_call("cannot open " + path, [&] {
        return ::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
    });
}

void linux_host::write_file(const std::string& path, bytes_view contents) {
    const scoped_descriptor to(create_file(path));
    while (!contents.empty()) {
        contents = contents.subspan(checked_growth("cannot write " + path, [&] {
            return ::write(to.get(), contents.data(), contents.size());
        }));
    }
}

buffer linux_host::read_file(const std::string& path, std::size_t limit) {
    const std::string attempt = "cannot read " + path;
    const scoped_descriptor from(open_to_read(path));
    buffer contents;
    contents.reset(limit + 1, limit + 1);
    writable_bytes room = contents.bytes();
    while (const int got = checked_call(
               attempt, [&] { return ::read(from.get(), room.data(), room.size()); })) {
        room = room.subspan(got);
    }
    if (room.empty()) {
        throw error(errc::limit_exceeded, fmt::format("{} has more than {} bytes", path, limit));
    }
    contents.reset(contents.size() - room.size(), 0);
    return contents;
}

buffer linux_host::read_private_file(const std::string& path, std::size_t limit) {
    struct stat about{};
    checked_call("cannot read " + path, [&] { return ::stat(path.c_str(), &about); });
    if (!S_ISREG(about.st_mode))
        throw error(errc::invalid_argument, path + " is not a regular file");
    if (about.st_uid != ::geteuid() || (about.st_mode & (S_IRWXG | S_IRWXO)) != 0) {
        throw error(std::make_error_code(std::errc::permission_denied),
                    path + " is not private to you (chmod 600)");
    }
    return read_file(path, limit);
}

void linux_host::replace_file(const std::string& path, bytes_view contents) {
    const std::string scratch = make_unique_directory(path + '.');
    const auto discard = [&](const std::string* made) { remove(*made); };
    const std::unique_ptr<const std::string, decltype(discard)> tidier(&scratch, discard);
    const std::string draft = scratch + "/draft";
    write_file(draft, contents);
    checked_call("cannot write " + path, [&] { return std::rename(draft.c_str(), path.c_str()); });
}

shared_bytes linux_host::map_file(const std::string& path) {
    const std::string attempt = "cannot read " + path;
    const scoped_descriptor from(open_to_read(path));
    struct stat about{};
    checked_call(attempt, [&] { return ::fstat(from.get(), &about); });
    const auto size = static_cast<std::size_t>(about.st_size);
    const std::shared_ptr<std::byte> mapped = map_shared(from, size, PROT_READ, attempt);
    return {mapped, {mapped.get(), size}};
}

std::shared_ptr<std::byte> linux_host::share_file(const std::string& path, std::size_t size) {
    const std::string attempt = "cannot share " + path;
    const scoped_descriptor file(checked_call(attempt, [&] {
        return ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    }));
    // A full disk must fail here, and not raise SIGBUS later.
    checked_growth(attempt,
                   [&] { return ::fallocate(file.get(), 0, 0, static_cast<off_t>(size)); });
    return map_shared(file, size, PROT_READ | PROT_WRITE, attempt);
}

void linux_host::make_directories(const std::string& path) {
    fs::path made;
    for (const fs::path& part : fs::path(path)) {
        made /= part;
        std::error_code ignored;
        if (::mkdir(made.c_str(), S_IRWXU) == 0) continue;
        const int cause = errno == EEXIST ? ENOTDIR : errno;
        if (!fs::is_directory(made, ignored))
            throw system_failure(cause, "cannot create " + made.string());
    }
}

std::string linux_host::make_unique_directory(const std::string& prefix) {
    std::string path =
        (prefix.starts_with('/') ? "" : current_directory() + '/') + prefix + "XXXXXX";
    if (::mkdtemp(path.data()) != nullptr) return path;
    throw system_failure(errno,
                         "cannot create a directory in " + fs::path(prefix).parent_path().string());
}

std::vector<std::string> linux_host::private_directories(const std::string& prefix) {
    std::vector<std::string> found;
    std::error_code unreadable;
    const fs::path start(prefix);
    for (const fs::directory_entry& each :
         fs::directory_iterator(start.parent_path(), unreadable)) {
        if (!each.path().filename().native().starts_with(start.filename().native())) continue;
        struct stat about{};
        if (::lstat(each.path().c_str(), &about) != 0 || about.st_uid != ::geteuid()) continue;
        if ((about.st_mode & (S_IFMT | S_IRWXG | S_IRWXO)) == S_IFDIR) found.push_back(each.path());
    }
    return found;
}

void linux_host::remove(const std::string& path) noexcept {
    std::error_code problem;
    fs::remove_all(path, problem);
    if (problem) fs::remove(path, problem);  // This needs no descriptor.
}

std::string linux_host::current_directory() {
    std::error_code problem;
    const fs::path here = fs::current_path(problem);
    if (problem) throw system_failure(problem.value(), "cannot tell the current directory");
    return here;
}

}  // namespace sideband::io
