#include "local_link.hpp"

#include <array>

#include "neighbourhood.hpp"

namespace sideband::oob {

local_link::local_link(link_ends ends, io::socket socket, neighbourhood& among,
                       bool is_maker) noexcept
    : link(ends, std::move(socket)), neighbourhood_(&among), is_maker_(is_maker) {
    among.enter(*this);
    if (is_maker && among.shares_at_once()) make_memory();
}

local_link::~local_link() {
    ends_.out->use_ring(nullptr);
    for (std::size_t level = writer_ ? writer_->level() : 0; level > 0; --level)
        neighbourhood_->give_back_zone(level);
    neighbourhood_->leave(*this);
}

void local_link::stop() noexcept {
    ends_.out->use_ring(nullptr);
    hook<local_link>::unlink();
    link::stop();
}

ring::direction local_link::way_out() const noexcept {
    return is_maker_ ? ring::direction::from_maker : ring::direction::to_maker;
}

ring::direction local_link::way_in() const noexcept {
    return is_maker_ ? ring::direction::to_maker : ring::direction::from_maker;
}

io::status local_link::send(std::span<const bytes_view> from) noexcept {
    io::status sent;
    if (offer_) {
        sent = neighbourhood_->sharing().send(socket_.number(), from, offer_.number());
        if (sent.would_block()) return sent;
        offer_.close();
        // Such as when the user has too many descriptors in flight.
        if (sent.failed()) memory_.reset();
    }
    if (sent.value == 0) sent = link::send(from);
    socket_sent_ += sent.value;
    count_transfer(sent.value);
    return sent;
}

io::status local_link::receive() {
    std::array<std::byte, 64> bells;
    const writable_bytes room = bells;
    const io::status got = reader_ ? socket_.try_read({&room, 1}) : receive_stream();
    if (got.would_block() || !reader_ || is_stopped()) return got;
    neighbourhood_->heat(*this);
    if (got.value != 0) return got;
    // The peer has gone or is parking, and all that it wrote comes before that news.
    while (read_ring(unclaimed::queue, ring::memory_size)) {
    }
    if (!is_stopped() && !reader_->doze()) check_rings();
    return got;
}

/// Reads what may be the end of the socket's share of the stream, with bells behind it.
io::status local_link::receive_stream() {
    std::array<writable_bytes, spans_per_call> spans;
    const writable_bytes scratch = ends_.scratch->bytes();
    int enclosed = -1;
    const io::status got = neighbourhood_->sharing().receive(
        socket_.number(), ends_.in->targets(scratch, spans), enclosed);
    const io::descriptor memory(ends_.loop->backend(), enclosed);
    if (got.value == 0) return got;
    if (memory && !is_maker_ && !memory_ && map_memory(memory.number())) start_writing();

    // It was stored before any bell was sent, and the kernel orders that send before this read.
    const std::uint64_t mark =
        memory_ ? ring::control_of(memory_.get(), way_in()).takes_over_at.load() : 0;
    if (mark != 0 && mark - 1 < socket_received_)
        throw error(errc::protocol_violation, "its ring takes over in the past");
    const std::size_t size =
        mark == 0 ? got.value : std::min(got.value, mark - 1 - socket_received_);
    socket_received_ += size;
    if (mark != 0 && !writer_) start_writing();
    if (mark == socket_received_ + 1) reader_.emplace(memory_.get(), way_in());
    ends_.in->commit(scratch, size, unclaimed::queue);
    count_transfer(size);
    return got;
}

void local_link::listen() noexcept {
    // While the ring is being polled, no bell will come.
    reader_ ? ends_.loop->start_armed(reading_) : link::listen();
}

void local_link::count_transfer(std::size_t size) noexcept {
    if (size == 0 || memory_ || !is_maker_) return;
    transfers_ += 1 + (size / 4096);
    if (transfers_ < neighbourhood_->transfers_for_rings()) return;
    transfers_ = 0;
    make_memory();
}

void local_link::make_memory() noexcept {
    const io::status made = neighbourhood_->sharing().create(ring::memory_size);
    if (made.failed()) return;
    io::descriptor memory(ends_.loop->backend(), made);
    if (!map_memory(memory.number())) return;
    offer_ = std::move(memory);
    // An empty grant, so that there is a byte for the memory to go with.
    ends_.out->control(frame_kind::credit, {}, std::uint64_t{0});
}

bool local_link::map_memory(int descriptor) noexcept {
    io::sharing& sharing = neighbourhood_->sharing();
    memory_ = sharing.map(descriptor, ring::memory_size);
    if (memory_ && !sharing.populate({memory_.get(), sizeof(ring::control)})) memory_.reset();
    return memory_ != nullptr;
}

void local_link::start_writing() noexcept {
    writing_.stop_watching();
    writer_.emplace(memory_.get(), way_out(), static_cast<ring::writer::owner&>(*this));
    ring::control_of(memory_.get(), way_out()).takes_over_at.store(socket_sent_ + 1);
    ring_bell();
    ends_.out->use_ring(&*writer_);
    ends_.loop->schedule(*ends_.carrier);
    ends_.loop->log(layer::oob, log_level::debug, "sharing memory with {}", from->id);
}

}  // namespace sideband::oob
