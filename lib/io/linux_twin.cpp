#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <optional>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "halted_threads.hpp"
#include "linux_imaging.hpp"

namespace sideband::io {
namespace {

constexpr auto cannot_image = "cannot make an image";

void refuse_children() {
    siginfo_t any{};
    if (::waitid(P_ALL, 0, &any, WEXITED | WNOHANG | WNOWAIT) == 0)
        throw error(errc::not_supported,
                    std::string(cannot_image) + " of a process that has children");
}

struct shared_range {
    void* start;
    std::size_t size;
    bool is_inherited;
};

std::vector<shared_range> find_shared_ranges(const std::string& scratch_directory) {
    const std::string scratch = ' ' + std::filesystem::canonical(scratch_directory).string() + '/';
    std::vector<shared_range> found;
    for (const mapping_line& each : list_mappings()) {
        const bool is_file = each.text.find(scratch) != std::string::npos;
        const bool is_ours = is_file || each.text.find(" /memfd:sideband") != std::string::npos;
        if (!is_ours || !each.is_shared) continue;
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives it as text.
        found.push_back({reinterpret_cast<void*>(each.start), each.end - each.start, is_file});
    }
    return found;
}

void make_private(const std::vector<shared_range>& ranges) {
    const auto blank = [](void* at, std::size_t size) {
        void* const made =
            ::mmap(at, size, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | (at != nullptr ? MAP_FIXED : 0), -1, 0);
        if (made == MAP_FAILED) throw system_failure(errno, cannot_image);
        return made;
    };
    // The holes first, before anything else can be put there.
    for (const shared_range& each : ranges) {
        if (!each.is_inherited) blank(each.start, each.size);
    }
    for (const shared_range& each : ranges) {
        if (!each.is_inherited) continue;
        void* const copy = std::memcpy(blank(nullptr, each.size), each.start, each.size);
        if (::mremap(copy, each.size, each.size, MREMAP_MAYMOVE | MREMAP_FIXED, each.start) ==
            MAP_FAILED) {
            throw system_failure(errno, cannot_image);
        }
    }
}

/// Keys may have been left there by calls that have returned.
[[gnu::noinline]] void wipe_unused_stack() noexcept {
    std::array<std::byte, std::size_t{128} << 10U> below;
    ::explicit_bzero(below.data(), below.size());
}

void give_up_streams() {
    const scoped_descriptor null(
        checked_call(cannot_image, [] { return ::open("/dev/null", O_RDWR | O_CLOEXEC); }));
    for (int each = 0; each <= STDERR_FILENO; ++each) ::dup2(null.get(), each);
}

void await_restoration() noexcept {
    const sigset_t wanted = signal_set(std::array{wake_signal()});
    for (siginfo_t got{}; ::sigwaitinfo(&wanted, &got) < 0 || got.si_pid != 1;) {
    }
}

/// From the first process of this namespace, which is a copy of the stand-in.
void take_over_surroundings() {
    constexpr auto attempt = "cannot take over the standard streams";
    const scoped_descriptor first(
        checked_call(attempt, [] { return ::syscall(SYS_pidfd_open, 1, 0); }));
    for (int each = 0; each <= STDERR_FILENO; ++each) {
        const scoped_descriptor theirs(checked_call(
            attempt, [&] { return ::syscall(SYS_pidfd_getfd, first.get(), each, 0); }));
        ::dup2(theirs.get(), each);
    }
    const std::string variables = read_whole("/proc/1/environ");
    // NOLINTBEGIN(concurrency-mt-unsafe): a twin has one thread.
    ::clearenv();
    for (std::size_t at = 0; at < variables.size(); at += std::strlen(&variables[at]) + 1) {
        const std::string entry(&variables[at]);
        const std::size_t equals = entry.find('=');
        if (equals != entry.npos) ::setenv(entry.substr(0, equals).c_str(), &entry[equals + 1], 0);
    }
    // NOLINTEND(concurrency-mt-unsafe)
}

class forked_twin final : public twin {
public:
    explicit forked_twin(pid_t id) noexcept : process_(id) {}

    void dump(const std::string& criu, const std::string& folder, const recall& stop) override {
        const std::string id = std::to_string(process_.id());
        const std::string path = folder + std::string(image_id_file);
        const std::string attempt = "cannot write " + path;
        const scoped_descriptor note(checked_call(attempt, [&] {
            return ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
        }));
        checked_call(attempt, [&] { return ::write(note.get(), id.data(), id.size()); });
        run_criu({criu, "dump", "--tree", id, "--images-dir", folder, "--manage-cgroups=ignore"},
                 "CRIU could not make an image", stop);
        for (const auto& each : std::filesystem::directory_iterator(folder))
            checked_call(attempt, [&] { return ::chmod(each.path().c_str(), S_IRUSR | S_IWUSR); });
    }

private:
    child_process process_;
};

/// Tells `report` of a failure, or else just closes it.
void become_twin(const std::vector<shared_range>& ranges, const std::function<void()>& let_go,
                 scoped_descriptor report) noexcept {
    try {
        make_private(ranges);
        let_go();
        give_up_streams();
        wipe_unused_stack();
        ::setsid();
    } catch (const std::exception& failure) {
        system_call(
            [&] { return ::write(report.get(), failure.what(), std::strlen(failure.what())); });
        ::_exit(1);
    }
}

}  // namespace

std::unique_ptr<twin> linux_imaging::make_twin(const std::string& scratch_directory,
                                               const std::function<void()>& let_go) {
    refuse_children();
    std::optional<halted_threads> others(std::in_place);
    const std::vector<shared_range> ranges = find_shared_ranges(scratch_directory);
    std::array<int, 2> ends{};
    checked_call(cannot_image, [&] { return ::pipe2(ends.data(), O_CLOEXEC); });
    scoped_descriptor from_twin(ends[0]);
    scoped_descriptor to_original(ends[1]);

    const all_signals_blocked no_handlers;
    const pid_t id = checked_call(cannot_image, [] { return ::_Fork(); });
    if (id == 0) {
        ::close(from_twin.release());
        sockets_->set_holding_copies(true);
        become_twin(ranges, let_go, std::move(to_original));
        sockets_->set_holding_copies(false);
        await_restoration();
        take_over_surroundings();
        others->revive();
        return nullptr;
    }
    others.reset();
    auto made = std::make_unique<forked_twin>(id);
    ::close(to_original.release());
    const std::string complaint = read_rest(from_twin.get(), cannot_image);
    if (!complaint.empty()) throw error(errc::not_supported, complaint);
    return made;
}

}  // namespace sideband::io
