#include "sinks.hpp"

#include <map>

#include <fmt/format.h>

#include <sideband/core/operation.hpp>
#include <sideband/core/unpack.hpp>

#include "marks.hpp"
#include "renderer.hpp"

namespace sideband::iof {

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

task<> write_input(subscription from, io::file to, std::uint64_t& moved) {
    for (;;) {
        const std::optional<chunk> next = co_await from.next();
        if (!next || next->is_end()) co_return;
        const result<> written = co_await as_result(to.write_all(next->bytes()));
        // A process need not read all of its input.
        if (written.code() == std::errc::broken_pipe) co_return;
        written.throw_if_failed();
        moved += next->bytes().size();
    }
}

task<> write_files(subscription from, io::backend& backend, std::string directory, job_id main_job,
                   bool is_restarting, std::uint64_t& moved) {
    std::map<std::pair<name, stream>, io::file> files;
    // Jobs that ranks create are numbered afresh, and must not wipe the files of earlier ones.
    const bool appends = is_restarting;
    const auto open = [&](name who, stream which, std::optional<std::uint64_t> kept) {
        const std::string path = fmt::format(
            "{}/{}rank-{}.{}", directory,
            who.job == main_job ? "" : fmt::format("job-{}.", who.job), who.rank, to_string(which));
        io::host& host = backend.host();
        const io::file_handle opened{kept || appends ? host.continue_file(path, kept)
                                                     : host.create_file(path)};
        return files.try_emplace({who, which}, backend, opened, path).first;
    };
    for (;;) {
        const std::optional<chunk> next = co_await from.next();
        if (!next) co_return;
        const name who = next->source();
        if (next->stream() == rewind_stream) {
            const auto mark = unpack<output_mark>(*next);
            open(who, stream::out, mark.out);
            open(who, stream::err, mark.err);
            is_restarting = false;
            continue;
        }
        moved += next->bytes().size();
        // The files have what the first run's set-up wrote.
        if (is_restarting && who.job == main_job) continue;
        auto file = files.find({who, next->stream()});
        if (file == files.end()) file = open(who, next->stream(), std::nullopt);
        co_await file->second.write_all(next->bytes());
        if (next->is_end()) files.erase(file);
    }
}

}  // namespace sideband::iof
