#include <algorithm>
#include <array>
#include <variant>

#include <fmt/format.h>

#include <sideband/cr/sections.hpp>
#include <sideband/oob/rpc.hpp>

#include "checked_file.hpp"
#include "section_index.hpp"

namespace sideband::cr {
namespace {

std::uint64_t size_of_all(std::span<const section> sections) noexcept {
    std::uint64_t total = 0;
    for (const section& each : sections) total += each.bytes.size();
    return total;
}

preamble read_preamble(checked_reader& from, std::uint64_t file_size) {
    std::array<std::byte, preamble::size> bytes;
    from.read(bytes);
    return parse_preamble(bytes, file_size, from.path());
}

std::vector<section_heading> read_index(checked_reader& from, std::uint64_t file_size) {
    const preamble found = read_preamble(from, file_size);
    buffer index(found.index_size);
    from.read(index.bytes());
    return parse_index(index.bytes(), found, from.path());
}

stored_file write_file(io::storage& disk, const io::recall& stop, const std::string& directory,
                       const std::string& name, std::span<const section> sections) {
    const std::string front = front_of(sections);
    checked_writer to(disk, stop, directory, name, front.size() + size_of_all(sections));
    to.write(to_bytes(front));
    for (const section& each : sections) to.write(each.bytes);
    return to.finish();
}

using file_work = std::function<stored_file(io::storage&, const io::recall&)>;

/// Has a fork write them. Empty if there can be none.
file_work write_from_fork(io::storage& disk, const std::string& directory, const std::string& name,
                          std::span<const section> sections) {
    using outcome = std::variant<stored_file, oob::fault>;
    std::vector<bytes_view> needed(sections.size());
    std::ranges::transform(sections, needed.begin(), &section::bytes);
    const std::shared_ptr<io::side_process> writer = disk.run_on_copy(needed, [&] {
        try {
            return pack(outcome(write_file(disk, io::recall(), directory, name, sections)));
        } catch (const error& failure) {
            return pack(outcome(oob::fault::from(failure)));
        }
    });
    if (!writer) return {};
    return [writer, path = directory + '/' + name](io::storage& /*unused*/,
                                                   const io::recall& stop) {
        const std::string told = writer->wait(stop);
        if (told.empty())
            throw error(errc::peer_lost, "the process that was writing " + path + " was killed");
        auto ended = unpack<outcome>(to_bytes(told));
        if (const auto* failure = std::get_if<oob::fault>(&ended)) throw failure->to_error();
        return std::get<stored_file>(std::move(ended));
    };
}

file_work write_from_copy(const std::string& directory, const std::string& name,
                          std::span<const section> sections) {
    const auto whole = std::make_shared<buffer>();
    try {
        whole->reset(size_of_all(sections), size_of_all(sections));
    } catch (const std::bad_alloc&) {
        throw system_failure(ENOMEM, "cannot copy the state for a background checkpoint");
    }
    std::vector<section> copies(sections.begin(), sections.end());
    for (std::byte* end = whole->data(); section & each : copies) {
        std::byte* const start = std::exchange(end, detail::copy_bytes(end, each.bytes));
        each.bytes = {start, end};
    }
    return [directory, name, whole, copies](io::storage& disk, const io::recall& stop) {
        // Freeing gigabytes takes a while, so this thread does that too.
        const auto free = [](buffer* used) { *used = buffer(); };
        const std::unique_ptr<buffer, decltype(free)> freed_after(whole.get(), free);
        return write_file(disk, stop, directory, name, copies);
    };
}

file_work write_later(io::storage& disk, const std::string& directory, const std::string& name,
                      std::span<const section> sections) {
    // Below this a copy takes a few milliseconds, and the fork of a large process may take more.
    constexpr std::uint64_t worth_a_fork = std::uint64_t{32} << 20U;
    file_work work;
    if (size_of_all(sections) >= worth_a_fork)
        work = write_from_fork(disk, directory, name, sections);
    return work ? work : write_from_copy(directory, name, sections);
}

}  // namespace

task<stored_file> write_sections(io::loop& loop, std::string directory, std::string name,
                                 std::span<const section> sections) {
    io::errand<stored_file> writing(loop, [&](io::storage& disk, const io::recall& stop) {
        return write_file(disk, stop, directory, name, sections);
    });
    co_return co_await writing.wait();
}

struct background_write::state : io::errand<stored_file> {
    using errand::errand;
};

background_write::background_write(io::loop& loop, const std::string& directory,
                                   const std::string& name, std::span<const section> sections)
    : state_(std::make_unique<state>(
          loop, write_later(loop.backend().storage(), directory, name, sections))) {}

background_write::~background_write() = default;

task<stored_file> background_write::wait() { return state_->wait(); }

task<std::vector<section_heading>> read_headings(io::loop& loop, std::string directory,
                                                 stored_file file) {
    io::errand<std::vector<section_heading>> reading(
        loop, [&](io::storage& disk, const io::recall& stop) {
            check_size(disk, directory, file);
            const std::string path = directory + '/' + file.name;
            checked_reader start(disk, stop, path, preamble::size);
            const std::uint64_t index_size = read_preamble(start, file.size).index_size;
            checked_reader front(disk, stop, path, preamble::size + index_size);
            return read_index(front, file.size);
        });
    co_return co_await reading.wait();
}

task<> read_sections(io::loop& loop, std::string directory, stored_file file,
                     std::span<const writable_bytes> into) {
    io::errand<> reading(loop, [&](io::storage& disk, const io::recall& stop) {
        check_size(disk, directory, file);
        checked_reader from(disk, stop, directory + '/' + file.name, file.size);
        if (!std::ranges::equal(read_index(from, file.size), into, {}, &section_heading::size,
                                std::ranges::size)) {
            throw error(errc::invalid_argument,
                        "the memory given does not match the sections of " + from.path());
        }
        for (const writable_bytes each : into) from.read(each);
        from.finish(file.checksum);
    });
    co_await reading.wait();
}

task<> verify(io::loop& loop, std::string directory, part files) {
    io::errand<> reading(loop, [&](io::storage& disk, const io::recall& stop) {
        for (const stored_file& each : files) {
            check_size(disk, directory, each);
            checked_reader(disk, stop, directory + '/' + each.name, each.size)
                .finish(each.checksum);
        }
    });
    co_await reading.wait();
}

task<part> adopt_folder(io::loop& loop, std::string directory, std::string folder) {
    io::errand<part> adopting(loop, [&](io::storage& disk, const io::recall& stop) {
        const std::string whole_folder = directory + '/' + folder;
        part files;
        for (const std::string& entry : disk.list(whole_folder)) {
            const std::string name = fmt::format("{}/{}", folder, entry);
            const std::string path = fmt::format("{}/{}", directory, name);
            const std::optional<std::uint64_t> size = disk.size_of(path);
            if (!size) continue;
            disk.sync(path);
            files.push_back({name, *size, checked_reader(disk, stop, path, *size).finish()});
        }
        disk.sync(whole_folder);
        return files;
    });
    co_return co_await adopting.wait();
}

}  // namespace sideband::cr
