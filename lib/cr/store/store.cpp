#include <algorithm>
#include <array>

#include <fmt/format.h>

#include <sideband/core/endian.hpp>
#include <sideband/core/text.hpp>
#include <sideband/cr/store.hpp>
#include <sideband/io/host.hpp>

#include "../../io/lineage.hpp"
#include "checked_file.hpp"
#include "layout.hpp"
#include "manifest_json.hpp"

namespace sideband::cr {
namespace {

constexpr std::string_view retired_mark = "-old-";

std::string random_token(io::backend& from) {
    std::array<std::byte, sizeof(std::uint64_t)> bytes;
    from.randomize(bytes);
    return fmt::format("{:016x}", detail::load_little<std::uint64_t>(bytes.data()));
}

std::string lock_path(const std::string& directory) {
    return fmt::format("{}/{}", directory, layout::lock_name);
}

/// "`token` `holder`", or nothing.
std::string lock_note(io::storage& disk, const std::string& directory) {
    constexpr std::uint64_t longest = 512;
    const std::string path = lock_path(directory);
    return disk.size_of(path) ? read_text(disk, path, longest) : "";
}

std::string holder_of(io::storage& disk, const std::string& directory) {
    const std::string note = lock_note(disk, directory);
    const std::size_t blank = note.find(' ');
    return blank == std::string::npos ? "" : fmt::format(" ({})", detail::trim(note.substr(blank)));
}

bool is_surely_a_snapshot(io::storage& disk, const std::string& directory, snapshot_number number) {
    try {
        layout::read_manifest(disk, directory, number);
        return true;
    } catch (const error&) {
        return false;
    }
}

/// Debris may have been a snapshot, and a power cut must not give half of it that name again.
void remove_debris(io::storage& disk, const std::string& directory, const std::string& entry) {
    if (entry.find(retired_mark) != std::string::npos) disk.sync(directory);
    disk.remove(directory + '/' + entry);
}

}  // namespace

store::store(io::loop& loop, const std::string& directory)
    : catalogue(loop, directory), token_(random_token(loop.backend())) {
    io::storage& disk = loop.backend().storage();
    io::host& host = loop.backend().host();
    const std::string& path = this->directory();
    if (disk.list(path).empty()) {
        disk.make_directory(path);
        io::sync_lineage(disk, path);
    }
    const std::string note =
        fmt::format("{} process {} on {}\n", token_, host.process_id(), host.host_name());
    const std::optional<int> held = disk.lock(lock_path(path), to_bytes(note));
    if (!held) {
        throw error(errc::conflict,
                    fmt::format("{} is in use by another job{}", path, holder_of(disk, path)));
    }
    lock_ = io::descriptor(loop.backend(), *held);
}

task<draft> store::begin() {
    // The name is new each time, since ranks of an earlier try may still be writing.
    const std::string path =
        fmt::format("{}/{}{}-{}", directory(), layout::debris_prefix, token_, ++drafts_);
    io::errand<draft> beginning(loop(), [&](io::storage& disk, const io::recall& /*unused*/) {
        for (const std::string& entry : disk.list(directory())) {
            if (entry.starts_with(layout::debris_prefix)) remove_debris(disk, directory(), entry);
        }
        const std::vector<snapshot_number> numbers = layout::list(disk, directory());
        disk.make_directory(path);
        return draft{.number = numbers.empty() ? 1 : numbers.back() + 1, .directory = path};
    });
    co_return co_await beginning.wait();
}

task<> store::commit(const draft& made, manifest& contents) {
    contents.number = made.number;
    contents.created_seconds =
        std::chrono::system_clock::to_time_t(loop().backend().host().wall_time());
    io::errand<> committing(loop(), [&](io::storage& disk, const io::recall& /*unused*/) {
        const std::string text = to_json_text(contents);
        const io::recall never_asked;
        checked_writer to(disk, never_asked, made.directory, std::string(layout::manifest_name),
                          text.size());
        to.write(to_bytes(text));
        to.finish();
        disk.sync(made.directory);
        disk.rename(made.directory, path_of(made.number));
        disk.sync(directory());
    });
    co_await committing.wait();
}

task<> store::abandon(const draft& made) {
    try {
        io::errand<> removing(loop(), [&](io::storage& disk, const io::recall& /*unused*/) {
            disk.remove(made.directory);
        });
        co_await removing.wait();
    } catch (const error&) {  // NOLINT(bugprone-empty-catch): the next `begin` removes it.
    }
}

task<> store::prune(std::size_t keep) {
    const auto not_counted = rejected();
    io::errand<> pruning(loop(), [&](io::storage& disk, const io::recall& /*unused*/) {
        std::vector<snapshot_number> numbers = layout::list(disk, directory());
        if (numbers.size() <= keep) return;
        std::ranges::reverse(numbers);
        std::size_t kept = 0;
        for (const snapshot_number number : numbers) {
            if (!is_surely_a_snapshot(disk, directory(), number)) continue;
            if (kept < std::max<std::size_t>(keep, 1)) {
                if (!not_counted.contains(number)) ++kept;
                continue;
            }
            // Out of sight first, so that no reader meets half of it.
            const std::string doomed =
                fmt::format("{}{}{}{}", layout::debris_prefix, token_, retired_mark, number);
            disk.rename(path_of(number), directory() + '/' + doomed);
            remove_debris(disk, directory(), doomed);
        }
    });
    co_await pruning.wait();
}

task<> check_same_directory(io::loop& loop, std::string directory, std::string token) {
    io::errand<std::string> reading(loop, [&](io::storage& disk, const io::recall& /*unused*/) {
        return lock_note(disk, directory);
    });
    const std::string note = co_await reading.wait();
    if (note.starts_with(token + ' ')) co_return;
    throw error(errc::not_found,
                fmt::format("{} on {} is not the directory that the launcher sees: checkpoints "
                            "need one that all hosts share",
                            directory, loop.backend().host().host_name()));
}

}  // namespace sideband::cr
