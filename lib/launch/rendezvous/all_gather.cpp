#include <algorithm>

#include <fmt/format.h>

#include <sideband/core/pack.hpp>
#include <sideband/core/unpack.hpp>
#include <sideband/launch/job_spec.hpp>

#include "adoption.hpp"

namespace sideband::launch {
namespace {

/// Small, since every rank's block is gathered though only the first says anything.
constexpr std::size_t broadcast_block = 256;
constexpr std::uint64_t longest_broadcast = 1U << 16U;

[[noreturn]] void refuse_gathered() {
    throw error(errc::invalid_argument,
                "the all-gather function did not give each rank's bytes in order of rank");
}

buffer gather_checked(const rendezvous& way, bytes_view mine) {
    buffer all(mine.size() * way.size);
    way.gather(mine, all.bytes());
    if (!std::ranges::equal(all.bytes().subspan(mine.size() * way.rank, mine.size()), mine))
        refuse_gathered();
    return all;
}

std::vector<std::uint64_t> gather_numbers(const rendezvous& way, std::uint64_t mine) {
    std::array<std::byte, sizeof mine> bytes{};
    detail::store_little(bytes.data(), mine);
    const buffer all = gather_checked(way, bytes);
    std::vector<std::uint64_t> numbers;
    for (const std::byte* each = all.begin(); each != all.end(); each += sizeof mine)
        numbers.push_back(detail::load_little<std::uint64_t>(each));
    return numbers;
}

/// Gives every rank the `contents` of rank 0.
std::string broadcast_from_first(const rendezvous& way, std::string contents) {
    const std::uint64_t size = gather_numbers(way, contents.size()).front();
    if (size > longest_broadcast) refuse_gathered();
    contents.resize(size);
    for (std::size_t at = 0; at < size; at += broadcast_block) {
        const std::string block = contents.substr(at, broadcast_block);
        const buffer all = gather_checked(way, to_bytes(block));
        contents.replace(at, block.size(), all.text().substr(0, block.size()));
    }
    return contents;
}

}  // namespace

admission seek_admission(io::loop& loop, const rendezvous& way) {
    if (way.rank < 0 || way.rank >= way.size || way.size > max_job_size || !way.gather) {
        throw error(errc::invalid_argument,
                    fmt::format("a rendezvous needs a function, and a rank below its size, not "
                                "rank {} of {}",
                                way.rank, way.size));
    }
    const std::vector<host_mark> hosts = gather_numbers(way, own_host_mark(loop));

    // A failure travels too, or the others would wait for ever in the application's function.
    invitation made;
    std::string failure;
    std::optional<secret> base;
    std::unique_ptr<io::background_loop> own_head;
    try {
        base = read_secret_file(loop);
        if (way.rank == 0) own_head = start_head(loop, hosts, base, made);
    } catch (const error& cause) {
        failure = cause.what();
    }
    const std::string told =
        broadcast_from_first(way, way.rank == 0 ? std::string(pack(failure, made).text()) : "");
    const std::vector<std::uint64_t> failed = gather_numbers(way, failure.empty() ? 0 : 1);
    if (!failure.empty()) throw error(errc::invalid_argument, failure);
    const auto [first_failure, given] = unpack<std::string, invitation>(to_bytes(told));
    if (const auto culprit = std::ranges::find(failed, 1); culprit != failed.end()) {
        const name who{adopting_head::job, static_cast<int>(culprit - failed.begin())};
        throw error(errc::peer_lost,
                    fmt::format("rank {} could not join{}{}", who.rank,
                                first_failure.empty() ? "" : ": ", first_failure),
                    who);
    }

    const auto neighbours = static_cast<int>(std::ranges::count(hosts, hosts[way.rank]));
    admission granted = accept_invitation(loop, way.rank, way.size, neighbours, base, given);
    granted.own_head = std::move(own_head);
    return granted;
}

}  // namespace sideband::launch
