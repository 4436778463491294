#include "network.hpp"

#include <algorithm>

namespace sideband::io::simulated {
namespace {

template <class Span>
std::size_t total_size(std::span<const Span> spans) {
    std::size_t total = 0;
    for (const Span& each : spans) total += each.size();
    return total;
}

constexpr std::uint8_t first_octet = 10;
constexpr int first_port = 32768;

int host_at(const address& where, int seen_from) noexcept {
    const bool is_numbered = where.family == address::kind::ipv4 && where.host[0] == first_octet;
    return is_numbered ? (where.host[1] * 256) + where.host[2] : seen_from;
}

/// Each host has a loopback and Unix sockets of its own.
std::string key_of(const address& where, int seen_from) {
    const bool is_private = !where.is_ip() || where.is_loopback();
    return is_private && seen_from != 0 ? std::to_string(seen_from) + ' ' + to_string(where)
                                        : to_string(where);
}

}  // namespace

address address_of(int host) {
    return {.host = {first_octet, static_cast<std::uint8_t>(host / 256),
                     static_cast<std::uint8_t>(host % 256), 1}};
}

bool cut::parts(std::array<int, 2> hosts) const noexcept {
    if (hosts[1] == one) std::swap(hosts[0], hosts[1]);
    return hosts[0] == one && hosts[1] != one && (other == all_others || hosts[1] == other);
}

status fabric::listen_on(int host, const address& where) {
    address bound = where;
    if (bound.is_ip() && bound.port == 0)
        bound.port = static_cast<std::uint16_t>(first_port + ports_taken_[host]++);
    std::string key = key_of(bound, host);
    if (!listening_at_.emplace(key, next_descriptor_).second) return {.error = EADDRINUSE};
    listeners_[next_descriptor_] = {.where = bound, .key = std::move(key)};
    return {.value = static_cast<std::size_t>(next_descriptor_++)};
}

status fabric::accept(int listener) {
    if (ready_at(listener, interest::read) > *now_) return {.error = EAGAIN};
    auto& backlog = listeners_.at(listener).backlog;
    const status accepted = open(backlog.front(), 1);
    backlog.pop_front();
    changed_.push_back(listener);
    return accepted;
}

status fabric::connect_from(int host, const address& to) {
    auto link = std::make_shared<connection>();
    link->opens = never;
    if (std::ranges::find(silenced_, to) != silenced_.end()) return open(link, 0);
    link->hosts = {host, host_at(to, host)};
    if (!to.is_ip()) make_local(*link);
    for (const cut& each : cuts_) sever(*link, each);
    if (link->fails != never) return open(link, 0);
    if (const auto target = listening_at_.find(key_of(to, host)); target != listening_at_.end()) {
        link->opens = after_delay(*link);
        auto& backlog = listeners_.at(target->second).backlog;
        const auto is_held_up = [&](const auto& each) { return each->held_until > link->opens; };
        backlog.insert(std::ranges::find_if(backlog, is_held_up), link);
        changed_.push_back(target->second);
        if (const auto counted = counts_.find(target->first); counted != counts_.end()) {
            link->count = &counted->second;
            ++link->count->connections;
        }
    } else {
        link->fails = after_delay(*link);
        link->failure = ECONNREFUSED;
    }
    return open(link, 0);
}

std::array<int, 2> fabric::make_pair() {
    const auto link = std::make_shared<connection>();
    make_local(*link);
    link->is_ideal = true;
    open(link, 0);
    open(link, 1);
    return link->descriptors;
}

status fabric::receive(int socket, std::span<const writable_bytes> into) noexcept {
    const socket_end& end = sockets_.at(socket);
    direction& in = end.in();
    const std::size_t size = shortened(*end.link, std::min(arrived(in), total_size(into)));
    if (size == 0) {
        if (in.bytes == 0 && in.ends <= *now_) return {};
        return {.error = end.link->fails <= *now_ ? end.link->failure : EAGAIN};
    }
    std::size_t left = size;
    for (writable_bytes room : into) {
        while (!room.empty() && left != 0) {
            segment& first = in.segments.front();
            const auto piece = bytes_view(first.bytes).subspan(first.taken);
            const std::size_t step = std::min({room.size(), piece.size(), left});
            detail::copy_bytes(room.data(), piece.first(step));
            room = room.subspan(step);
            left -= step;
            first.taken += step;
            if (step == piece.size()) in.segments.pop_front();
        }
    }
    in.bytes -= size;
    touch(*end.link);
    return {.value = size};
}

status fabric::send(int socket, std::span<const bytes_view> from) noexcept {
    const socket_end& end = sockets_.at(socket);
    direction& out = end.out();
    if (ready_at(socket, interest::write) > *now_) return {.error = EAGAIN};
    if (!end.link->is_local && random_->happens(options_->reset_chance)) reset(*end.link);
    if (end.link->fails <= *now_) return {.error = end.link->failure};
    if (out.ends != never) return {.error = EPIPE};

    const std::size_t room = (2 * options_->socket_buffer_bytes) - out.bytes;
    const std::size_t size = shortened(*end.link, std::min(room, total_size(from)));
    if (out.reader_closed) reset(*end.link);
    out.bytes += size;
    touch(*end.link);
    count_write(end, size);
    if (end.link->fails != never || size == 0) return {.value = size};

    segment sent{.arrives = after_delay(*end.link), .bytes = {}};
    for (const bytes_view piece : from) {
        const auto part = piece.first(std::min(piece.size(), size - sent.bytes.size()));
        sent.bytes.insert(sent.bytes.end(), part.begin(), part.end());
    }
    if (!out.segments.empty()) sent.arrives = std::max(sent.arrives, out.segments.back().arrives);
    out.segments.push_back(std::move(sent));
    return {.value = size};
}

void fabric::stop_sending(int socket) noexcept {
    const socket_end& end = sockets_.at(socket);
    if (end.out().ends == never && end.link->fails == never)
        end.out().ends = after_delay(*end.link);
    touch(*end.link);
}

std::size_t fabric::unacknowledged(int socket) noexcept {
    const direction& out = sockets_.at(socket).out();
    return out.bytes - arrived(out);
}

std::vector<interface> fabric::interfaces() {
    if (!options_->interfaces.empty()) return options_->interfaces;
    return {{"lo", parse_address("127.0.0.1")}, {"lo", parse_address("::1")}};
}

void fabric::close(int descriptor) noexcept {
    if (const auto listener = listeners_.extract(descriptor)) {
        for (const auto& link : listener.mapped().backlog) reset(*link);
        listening_at_.erase(listener.mapped().key);
        return;
    }
    socket_end& end = sockets_.at(descriptor);
    if (--end.holders != 0) return;
    end.in().reader_closed = true;
    if (end.in().bytes != 0) reset(*end.link);
    stop_sending(descriptor);
    sockets_.erase(descriptor);
}

time_point fabric::ready_at(int descriptor, interest wanted) const {
    if (const auto found = listeners_.find(descriptor); found != listeners_.end()) {
        const auto& backlog = found->second.backlog;
        return backlog.empty() ? never : backlog.front()->opens;
    }
    const socket_end& end = sockets_.at(descriptor);
    time_point usable = end.link->opens;
    if (wanted == interest::read) {
        usable = end.in().segments.empty() ? end.in().ends : end.in().segments.front().arrives;
    } else if (end.out().bytes >= 2 * options_->socket_buffer_bytes) {
        usable = never;
    }
    return std::min(usable, end.link->fails);
}

void fabric::reset_connections() {
    for (const auto& [descriptor, end] : sockets_) reset(*end.link);
}

bool fabric::reset_some_connection() {
    std::vector<connection*> sound;
    for (const auto& [descriptor, end] : sockets_) {
        if (!end.link->is_local && end.link->fails == never) sound.push_back(end.link.get());
    }
    if (!sound.empty()) reset(*sound[random_->below(sound.size())]);
    return !sound.empty();
}

void fabric::partition(const cut& made) {
    cuts_.push_back(made);
    for (const auto& [descriptor, end] : sockets_) sever(*end.link, made);
}

void fabric::sever(connection& link, const cut& by) {
    if (!by.parts(link.hosts) || by.heals <= *now_ || link.fails != never) return;
    if (by.heals == never) {
        reset(link);
        link.fails = *now_ + patience;
        link.failure = ETIMEDOUT;
        return;
    }
    link.held_until = std::max(link.held_until, by.heals);
    const auto hold = [&](time_point& due) {
        if (due > *now_) due = std::max(due, by.heals);
    };
    hold(link.opens);
    for (direction& way : link.from_side) {
        hold(way.ends);
        for (segment& each : way.segments) hold(each.arrives);
    }
    touch(link);
}

void fabric::make_local(connection& link) noexcept {
    link.is_local = true;
    for (direction& way : link.from_side) way.has_window = false;
}

void fabric::touch(const connection& link) {
    changed_.insert(changed_.end(), link.descriptors.begin(), link.descriptors.end());
}

void fabric::count_write(const socket_end& end, std::size_t size) {
    connection& link = *end.link;
    if (link.count == nullptr) return;
    const bool is_inward = end.side == 0;
    ++(is_inward ? link.count->writes_in : link.count->writes_out);
    (is_inward ? link.count->bytes_in : link.count->bytes_out) += size;
    if (std::exchange(link.last_writer, end.side) == 0 && !is_inward)
        link.count->rounds = std::max(link.count->rounds, ++link.rounds);
}

status fabric::open(std::shared_ptr<connection> link, std::size_t side) {
    link->descriptors.at(side) = next_descriptor_;
    sockets_[next_descriptor_] = {std::move(link), side};
    return {.value = static_cast<std::size_t>(next_descriptor_++)};
}

/// What has arrived stays readable, as on Linux. The rest never will, and stays unacknowledged.
void fabric::reset(connection& link) {
    if (link.fails != never) return;
    touch(link);
    link.fails = after_delay(link);
    link.failure = ECONNRESET;
    for (direction& way : link.from_side) {
        std::size_t keep = arrived(way);
        if (keep < way.bytes || way.ends > *now_) way.ends = never;
        for (segment& each : way.segments) {
            const std::size_t kept = std::min(keep, each.bytes.size() - each.taken);
            each.bytes.resize(each.taken + kept);
            keep -= kept;
        }
        std::erase_if(way.segments, [](auto& each) { return each.bytes.size() == each.taken; });
    }
}

std::size_t fabric::arrived(const direction& way) const {
    std::size_t size = 0;
    for (const segment& each : way.segments) {
        if (each.arrives > *now_) break;
        size += each.bytes.size() - each.taken;
    }
    return way.has_window ? std::min(size, options_->socket_buffer_bytes) : size;
}

time_point fabric::after_delay(const connection& over) {
    if (over.is_local) return *now_;
    return std::max(*now_, over.held_until) + options_->min_delay +
           random_->up_to(options_->max_delay - options_->min_delay);
}

std::size_t fabric::shortened(const connection& over, std::size_t size) {
    if (size == 0 || over.is_ideal || !random_->happens(options_->short_transfer_chance))
        return size;
    // Half of the cuts fall early, where the headers are.
    return 1 + random_->below(random_->happens(0.5) ? std::min<std::size_t>(size, 32) : size);
}

}  // namespace sideband::io::simulated
