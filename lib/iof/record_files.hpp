#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include <sideband/io/file.hpp>
#include <sideband/io/loop.hpp>

#include "marks.hpp"

namespace sideband::iof {

/// The files of a `record`, each open until its stream ends.
class record_files {
public:
    record_files(io::loop& loop, std::string directory, job_id main_job);

    task<> write(const chunk& next);

    /// To a file beside the stream's own, for what a restart prints over again. That may say why
    /// it failed.
    task<> write_aside(const chunk& next);

    /// Goes on from a snapshot, and removes what was written aside.
    void rewind(name who, output_mark to);

    task<> sync();

private:
    using key = std::pair<name, stream>;
    using file_map = std::map<key, io::file>;

    [[nodiscard]] std::string path_of(key origin, std::string_view prefix = "") const;
    file_map::iterator open(key origin);
    file_map::iterator open_at(key origin, std::uint64_t kept);
    std::uint64_t bytes_to_keep(key origin, std::uint64_t mark);

    io::loop* loop_;
    std::string directory_;
    job_id main_job_;
    file_map open_;
    file_map aside_;
    /// The paths of an earlier run's files. Keeping this run's instead would grow with each job.
    std::set<std::string> left_over_;
    std::set<key> unsynced_;
    bool is_path_durable_ = false;
};

}  // namespace sideband::iof
