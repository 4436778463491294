#include "record_files.hpp"

#include <fmt/format.h>

#include <sideband/core/text.hpp>
#include <sideband/io/errand.hpp>

#include "../io/lineage.hpp"

namespace sideband::iof {
namespace {

constexpr std::string_view aside_prefix = "restart.";

/// A file that a restart found missing begins in mid-stream. This one beside it says at which byte.
constexpr std::string_view start_prefix = ".start-of-";

}  // namespace

record_files::record_files(io::loop& loop, std::string directory, job_id main_job)
    : loop_(&loop), directory_(std::move(directory)), main_job_(main_job) {
    for (const std::string& each : loop.backend().storage().list(directory_)) {
        if (each.starts_with("rank-") || each.starts_with("job-"))
            left_over_.insert(fmt::format("{}/{}", directory_, each));
    }
}

task<> record_files::write(const chunk& next) {
    const key origin(next.source(), next.stream());
    auto file = open_.find(origin);
    if (file == open_.end()) file = open(origin);
    unsynced_.insert(origin);
    co_await file->second.write_all(next.bytes());
    if (next.is_end()) open_.erase(file);
}

task<> record_files::write_aside(const chunk& next) {
    const key origin(next.source(), next.stream());
    if (next.is_end()) {
        open_.erase(origin);
        aside_.erase(origin);
        co_return;
    }
    if (!aside_.contains(origin)) {
        const std::string path = path_of(origin, aside_prefix);
        const io::file_handle made{loop_->backend().host().create_file(path)};
        aside_.try_emplace(origin, loop_->backend(), made, path);
    }
    co_await aside_.at(origin).write_all(next.bytes());
}

void record_files::rewind(name who, output_mark to) {
    for (const auto& [which, mark] : {std::pair(stream::out, to.out), {stream::err, to.err}}) {
        const key origin(who, which);
        open_at(origin, bytes_to_keep(origin, mark));
        aside_.erase(origin);
        loop_->backend().host().remove(path_of(origin, aside_prefix));
    }
}

task<> record_files::sync() {
    if (unsynced_.empty()) co_return;
    io::errand<> syncing(*loop_, [this](io::storage& disk, const io::recall& /*unused*/) {
        for (const key& each : unsynced_) {
            for (const std::string& path : {path_of(each), path_of(each, start_prefix)}) {
                // The user may have removed it, or put a device in its place.
                if (disk.size_of(path)) disk.sync(path);
            }
        }
        if (disk.list(directory_).empty()) return;
        disk.sync(directory_);
        if (!is_path_durable_) io::sync_lineage(disk, directory_);
        is_path_durable_ = true;
    });
    co_await syncing.wait();
    unsynced_.clear();
}

std::string record_files::path_of(key origin, std::string_view prefix) const {
    const auto [who, which] = origin;
    return fmt::format("{}/{}{}rank-{}.{}", directory_, prefix,
                       who.job == main_job_ ? "" : fmt::format("job-{}.", who.job), who.rank,
                       to_string(which));
}

/// It replaces what an earlier run left, but adds to a stream that is published again.
record_files::file_map::iterator record_files::open(key origin) {
    const std::string path = path_of(origin);
    if (left_over_.erase(path) == 0) {
        if (const auto size = loop_->backend().storage().size_of(path))
            return open_at(origin, *size);
    }
    io::host& host = loop_->backend().host();
    host.remove(path_of(origin, aside_prefix));
    host.remove(path_of(origin, start_prefix));
    const io::file_handle made{host.create_file(path)};
    return open_.try_emplace(origin, loop_->backend(), made, path).first;
}

record_files::file_map::iterator record_files::open_at(key origin, std::uint64_t kept) {
    const std::string path = path_of(origin);
    const io::file_handle opened{loop_->backend().host().continue_file(path, kept)};
    left_over_.erase(path);
    return open_.try_emplace(origin, loop_->backend(), opened, path).first;
}

/// How much of the file comes before `mark`, which counts from the start of the stream.
std::uint64_t record_files::bytes_to_keep(key origin, std::uint64_t mark) {
    constexpr std::size_t longest_number = 32;
    io::host& host = loop_->backend().host();
    io::storage& disk = loop_->backend().storage();
    const std::string note = path_of(origin, start_prefix);
    if (disk.size_of(path_of(origin))) {
        if (!disk.size_of(note)) return mark;
        const auto start =
            detail::parse_number<std::uint64_t>(host.read_file(note, longest_number).text());
        if (!start) throw error(errc::conflict, note + " is not a count of bytes");
        if (*start <= mark) return mark - *start;
    }
    mark == 0 ? host.remove(note) : host.replace_file(note, to_bytes(std::to_string(mark)));
    return 0;
}

}  // namespace sideband::iof
