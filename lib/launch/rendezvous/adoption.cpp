#include "adoption.hpp"

#include <algorithm>

#include <sideband/io/host.hpp>

#include "vigil.hpp"

namespace sideband::launch {
namespace {

constexpr std::size_t longest_secret_file = std::size_t{64} << 10U;

task<> serve_until_all_have_gone(std::unique_ptr<adopting_head> head) { co_await head->wait(); }

}  // namespace

host_mark own_host_mark(io::loop& loop) {
    // Containers may share a name, and hosts an address, but not all of both.
    std::string facts = loop.backend().host().host_name();
    for (const io::interface& each : loop.backend().network().interfaces())
        facts += ' ' + to_string(each.address);
    return std::hash<std::string>()(facts);
}

key_seed random_seed(io::loop& loop) noexcept {
    key_seed seed;
    loop.backend().randomize(std::as_writable_bytes(std::span(seed)));
    return seed;
}

secret derive_key(const std::optional<secret>& base, const key_seed& seed) {
    const bytes_view bytes = std::as_bytes(std::span(seed));
    return base ? secret(base->sign(bytes)) : secret(bytes);
}

std::optional<secret> read_secret_file(io::loop& loop) {
    const setting<std::string>& path = loop.settings().secret_file;
    if (path->empty()) return std::nullopt;
    try {
        return secret(loop.backend().host().read_private_file(*path, longest_secret_file).bytes());
    } catch (const error& failure) {
        path.refuse(*path, failure.what());
    }
}

admission accept_invitation(io::loop& loop, int rank, int size, int neighbours,
                            const std::optional<secret>& base, const invitation& given) {
    admission granted({adopting_head::job, rank}, size, derive_key(base, given.seed));
    granted.daemon = given.head;
    granted.addresses = listen_addresses(neighbours == size);
    granted.is_adopted = true;
    // The launcher may have bound each rank to a CPU of its own.
    granted.is_crowded = neighbours > loop.backend().host().machine_cpu_count();
    if (neighbours != size && rank != 0)
        granted.vigil =
            start_vigil(loop.settings(), granted.key, given.head, rank, given.silence_limit);
    return granted;
}

std::unique_ptr<io::background_loop> start_head(io::loop& loop, std::span<const host_mark> hosts,
                                                const std::optional<secret>& base,
                                                invitation& made) {
    made.seed = random_seed(loop);
    made.silence_limit = *loop.settings().rendezvous_timeout;
    // For each rank its link, and its vigil's or the lobby's.
    loop.backend().host().reserve_descriptors(2 * hosts.size());
    const bool is_on_one_host = std::ranges::count(hosts, hosts.front()) == std::ssize(hosts);
    return std::make_unique<io::background_loop>(loop.settings(), [&](io::loop& own) {
        auto head = std::make_unique<adopting_head>(
            own, derive_key(base, made.seed), listen_addresses(is_on_one_host),
            static_cast<int>(hosts.size()), made.silence_limit, !is_on_one_host);
        made.head = head->contact();
        return serve_until_all_have_gone(std::move(head));
    });
}

}  // namespace sideband::launch
