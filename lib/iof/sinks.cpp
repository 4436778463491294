#include "sinks.hpp"

#include <cerrno>
#include <map>
#include <set>

#include <fmt/format.h>

#include <sideband/core/operation.hpp>
#include <sideband/core/unpack.hpp>
#include <sideband/io/errand.hpp>

#include "../io/lineage.hpp"
#include "marks.hpp"
#include "renderer.hpp"

namespace sideband::iof {
namespace {

/// The files of a `record`, each open until its stream ends.
class record_files {
public:
    /// Each file's name begins with `prefix`.
    record_files(io::loop& loop, std::string directory, job_id main_job, std::string prefix = "")
        : loop_(&loop),
          directory_(std::move(directory)),
          prefix_(std::move(prefix)),
          main_job_(main_job) {}

    task<> write(const chunk& next) {
        const std::pair origin(next.source(), next.stream());
        auto file = open_.find(origin);
        if (file == open_.end()) file = open(origin, std::nullopt);
        unsynced_.insert(origin);
        co_await file->second.write_all(next.bytes());
        if (next.is_end()) open_.erase(file);
    }

    void rewind(name who, output_mark to) {
        open({who, stream::out}, to.out);
        open({who, stream::err}, to.err);
    }

    void remove(name who) {
        for (const stream which : {stream::out, stream::err}) {
            open_.erase({who, which});
            loop_->backend().host().remove(path_of({who, which}));
        }
    }

    task<> sync() {
        if (unsynced_.empty()) co_return;
        io::errand<> syncing(*loop_, [this](io::storage& disk, const io::recall& /*unused*/) {
            for (const key& each : unsynced_) {
                // The user may have removed it, or put a device in its place.
                if (disk.size_of(path_of(each))) disk.sync(path_of(each));
            }
            if (disk.list(directory_).empty()) return;
            disk.sync(directory_);
            if (!is_path_durable_) io::sync_lineage(disk, directory_);
            is_path_durable_ = true;
        });
        co_await syncing.wait();
        unsynced_.clear();
    }

private:
    using key = std::pair<name, stream>;

    [[nodiscard]] std::string path_of(key origin) const {
        const auto [who, which] = origin;
        return fmt::format("{}/{}{}rank-{}.{}", directory_, prefix_,
                           who.job == main_job_ ? "" : fmt::format("job-{}.", who.job), who.rank,
                           to_string(which));
    }

    std::map<key, io::file>::iterator open(key origin, std::optional<std::uint64_t> kept) {
        const std::string path = path_of(origin);
        io::host& host = loop_->backend().host();
        const io::file_handle opened{kept ? host.continue_file(path, *kept)
                                          : host.create_file(path)};
        return open_.try_emplace(origin, loop_->backend(), opened, path).first;
    }

    io::loop* loop_;
    std::string directory_;
    std::string prefix_;
    job_id main_job_;
    std::map<key, io::file> open_;
    std::set<key> unsynced_;
    bool is_path_durable_ = false;
};

/// The kernel says only once that it could not write back what it had taken, and then drops it.
bool has_lost_data(std::error_code code) {
    return code == std::errc::io_error || code == std::errc::no_space_on_device ||
           code == std::error_condition(EDQUOT, std::generic_category());
}

task<> make_durable(record_files& files, hub& centre) {
    const result<> synced = co_await as_result(files.sync());
    if (synced) co_return;
    co_await centre.report_unsynced(synced.error().what());
    if (has_lost_data(synced.code())) throw error(synced.error());
}

}  // namespace

task<> write_rendered(subscription from, io::file to, format style, std::uint64_t& moved) {
    constexpr std::size_t full_write = std::size_t{64} << 10U;
    renderer text(std::move(style));
    std::string rendered;
    for (;;) {
        const std::span<const chunk> batch = co_await from.next_batch();
        if (batch.empty()) co_return;
        for (const chunk& each : batch) {
            const std::string_view unchanged = text.render(each, rendered);
            moved += each.bytes().size();
            if (unchanged.empty() && rendered.size() < full_write && &each != &batch.back())
                continue;
            co_await to.write_all(to_bytes(rendered));
            co_await to.write_all(to_bytes(unchanged));
            rendered.clear();
        }
    }
}

task<> write_input(subscription from, io::file to, mutex& intake, std::uint64_t& moved) {
    for (;;) {
        const std::optional<chunk> next = co_await from.next();
        if (intake.is_held()) co_await intake.lock();
        if (!next || next->is_end()) co_return;
        const result<> written = co_await as_result(to.write_all(next->bytes()));
        // A process need not read all of its input.
        if (written.code() == std::errc::broken_pipe) co_return;
        written.throw_if_failed();
        moved += next->bytes().size();
    }
}

task<> write_files(subscription from, hub& centre, io::loop& loop, std::string directory,
                   job_id main_job, bool is_restarting, std::uint64_t& moved) {
    // The files have what the first run's set-up wrote. This one's matters only if it fails.
    record_files set_up(loop, directory, main_job, "restart.");
    record_files files(loop, std::move(directory), main_job);
    std::set<name> complete;
    for (bool is_setting_up = is_restarting;;) {
        const std::optional<chunk> next = co_await from.next();
        if (!next) co_return;
        if (next->stream() != notice_stream) {
            moved += next->bytes().size();
            if (is_setting_up && next->source().job == main_job) {
                if (!next->is_end()) co_await set_up.write(*next);
            } else if (next->is_end() || !complete.contains(next->source())) {
                co_await files.write(*next);
            }
        } else if (const auto notice = unpack<record_notice>(*next); !notice.rewind_to) {
            co_await make_durable(files, centre);
        } else if (is_restarting) {
            set_up.remove(next->source());
            files.rewind(next->source(), *notice.rewind_to);
            if (notice.had_finished) complete.insert(next->source());
            is_setting_up = false;
        }
    }
}

}  // namespace sideband::iof
