#include "sinks.hpp"

#include <cerrno>
#include <set>

#include <sideband/core/operation.hpp>
#include <sideband/core/unpack.hpp>

#include "marks.hpp"
#include "record_files.hpp"
#include "renderer.hpp"

namespace sideband::iof {
namespace {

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
    record_files files(loop, std::move(directory), main_job);
    std::set<name> finished;
    for (bool is_setting_up = is_restarting;;) {
        const std::optional<chunk> next = co_await from.next();
        if (!next) co_return;
        if (next->stream() != notice_stream) {
            moved += next->bytes().size();
            // The files have what the first run wrote at these times.
            const bool is_repeat =
                is_setting_up ? next->source().job == main_job : finished.contains(next->source());
            task<> writing = is_repeat ? files.write_aside(*next) : files.write(*next);
            co_await writing;
        } else if (const auto notice = unpack<record_notice>(*next); !notice.rewind_to) {
            co_await make_durable(files, centre);
        } else if (is_restarting) {
            files.rewind(next->source(), *notice.rewind_to);
            if (notice.had_finished) finished.insert(next->source());
            is_setting_up = false;
        }
    }
}

}  // namespace sideband::iof
