#include <fmt/core.h>

#include <sideband/io/socket.hpp>

namespace sideband::io {

socket socket::connect(backend& owner, const address& to, socket_options options) {
    const status opened = owner.network().connect(to, options);
    if (opened.failed()) throw system_failure(opened.error, "connecting");
    return {owner, opened};
}

task<> socket::read_exactly(writable_bytes into) { co_await read_at_least(into, into.size()); }

task<std::size_t> socket::read_at_least(writable_bytes into, std::size_t least) {
    std::size_t size = 0;
    while (size < least) {
        const status read =
            co_await retry(number(), interest::read, [&] { return try_read(std::span(&into, 1)); });
        if (read.failed()) throw system_failure(read.error, "receiving");
        if (read.value == 0) throw system_failure(ECONNRESET, "receiving");
        into = into.subspan(read.value);
        size += read.value;
    }
    co_return size;
}

task<> socket::write_all(bytes_view from) {
    while (!from.empty()) {
        const status written = co_await retry(number(), interest::write,
                                              [&] { return try_write(std::span(&from, 1)); });
        if (written.failed()) throw system_failure(written.error, "sending");
        from = from.subspan(written.value);
    }
}

listener::listener(backend& owner, address where, socket_options options, port_range ports)
    : owner_(&owner) {
    if (where.port != 0 || !where.is_ip()) ports = {where.port, where.port};
    where.port = ports.first;
    status opened = owner.network().listen(where, options);
    while (opened.error == EADDRINUSE && where.port < ports.last) {
        ++where.port;
        opened = owner.network().listen(where, options);
    }
    if (opened.failed()) {
        const std::string range =
            ports.first == ports.last ? "" : fmt::format(" (port_range starts at {})", ports.first);
        throw system_failure(opened.error, fmt::format("cannot listen on {}{}", where, range));
    }
    descriptor_ = descriptor(owner, opened);
    address_ = where.is_ip() ? owner.network().local_address(descriptor_.number()) : where;
}

task<socket> listener::accept() {
    const int number = descriptor_.number();
    // Owned from the moment that it exists, in case this task is dropped before it resumes.
    socket accepted;
    const status outcome = co_await retry(number, interest::read, [&] {
        const status opened = owner_->network().accept(number);
        if (!opened.failed()) accepted = socket(*owner_, opened);
        return opened;
    });
    if (outcome.failed()) {
        throw system_failure(outcome.error, fmt::format("cannot accept on {}", address_));
    }
    co_return accepted;
}

bool listener::turn_away() {
    const status opened = owner_->network().accept(descriptor_.number());
    if (!opened.failed()) descriptor(*owner_, opened).close();
    return !opened.failed();
}

}  // namespace sideband::io
