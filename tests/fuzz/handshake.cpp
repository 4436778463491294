// The first byte chooses who speaks to an endpoint on the simulated network: a stranger, or a
// holder of the secret that says what it likes in its notes and behind them. Or it chooses cipher
// records.

#include "oob/handshake.hpp"

#include <sideband/io/simulated_backend.hpp>
#include <sideband/oob/endpoint.hpp>

#include "target.hpp"

namespace fuzz {
namespace {

enum class speaker : std::uint8_t { stranger, holder, cipher };

constexpr sb::name listening{1, 0};
constexpr std::size_t note_size = 96;

sb::oob::note note_from(script& from) {
    return {sb::name::from_bits(from.number<std::uint64_t>()),
            sb::name::from_bits(from.number<std::uint64_t>()), from.number(), from.number(),
            sb::oob::answer{from.number()}};
}

struct meeting_ground {
    static sb::settings without_spinning() {
        sb::settings chosen;
        chosen.spin = sb::duration::zero();
        return chosen;
    }

    sb::io::socket dial() {
        return sb::io::socket::connect(loop.backend(), server.contact().addresses[0]);
    }

    sb::io::loop loop{sb::io::simulated_backend::make(), without_spinning()};
    sb::secret key{"what both sides know"};
    sb::endpoint server{loop, listening, key, "127.0.0.1:0"};
};

sb::task<> speak_as_stranger(meeting_ground& at, std::string_view bytes) {
    sb::io::socket line = at.dial();
    co_await line.write_all(sb::to_bytes(bytes));
    std::array<std::byte, note_size> challenge;
    co_await line.read_exactly(challenge);
}

sb::task<> speak_as_holder(meeting_ground& at, sb::oob::note hello, script from) {
    sb::oob::handshake exchange(at.loop.backend(), at.key, at.dial());
    const sb::oob::note challenge = co_await exchange.ask(hello);
    invariant(challenge.from == listening && challenge.to == hello.from, "a note reads back");
    const sb::oob::note verdict = co_await exchange.ask(note_from(from));
    if (verdict.answer != sb::oob::answer::proceed)
        throw sb::error(sb::errc::closed, "turned away");
    invariant(hello.to == listening && hello.from.is_single(), "only a proper caller is let in");
    co_await exchange.socket().write_all(sb::to_bytes(from.rest()));
    co_await sb::sleep_for(std::chrono::milliseconds(10));
}

/// Gives whether `speech` was heard out. After it, the endpoint must serve another as ever.
sb::task<bool> withstand(meeting_ground& at, sb::task<> speech, sb::name claimed,
                         bool may_deliver) {
    const sb::result<> spoken =
        co_await sb::as_result(sb::with_timeout(std::move(speech), std::chrono::seconds(1)));
    invariant(may_deliver || at.server.unreceived_bytes() == 0, "a stranger delivers nothing");

    sb::endpoint honest(at.loop, {claimed.job == 2 ? 3U : 2U, 0}, at.key, "");
    honest.set_contact(at.server.contact());
    co_await honest.send(listening, sb::tag(1), "still there");
    const sb::message got = co_await at.server.recv(honest.id(), sb::tag(1));
    invariant(got.text() == "still there", "others are still served");
    co_return spoken.has_value();
}

/// The script says where to change a byte, if anywhere, and gives the text.
bool run_cipher(script from) {
    using sb::oob::cipher;
    const std::size_t longest = 1 + from.number();
    const std::size_t piece = 1 + from.number();
    const std::size_t place = from.number<std::uint16_t>();
    const std::byte change{from.number()};
    const std::string_view text = from.rest();

    cipher out({});
    std::vector<std::byte> wire;
    while (!from.rest().empty()) {
        const std::string_view next = from.take(longest);
        const std::size_t size = cipher::overhead + next.size();
        wire.resize(wire.size() + size);
        out.seal(sb::to_bytes(next), &wire[wire.size() - size]);
    }
    const bool is_changed = place < wire.size() && change != std::byte();
    if (is_changed) wire[place] ^= change;

    cipher in({});
    std::string opened;
    unless_refused([&] {
        for (sb::writable_bytes unread(wire.data(), 0);
             std::to_address(unread.end()) != wire.data() + wire.size();) {
            const auto left = static_cast<std::size_t>(wire.data() + wire.size() - unread.data());
            unread = {unread.data(), std::min(left, unread.size() + piece)};
            for (sb::bytes_view got; !(got = in.open(unread)).empty();) opened += sb::to_text(got);
        }
        return true;
    });
    invariant(text.starts_with(opened), "only what was sealed opens");
    invariant((opened == text) != is_changed, "all of it opens, unless it was changed");
    return !is_changed;
}

bool run_handshake(std::string_view input) {
    script from(input);
    const auto chosen = static_cast<speaker>(from.number() % 3);
    if (chosen == speaker::cipher) return run_cipher(from);
    meeting_ground at;
    if (chosen == speaker::stranger)
        return at.loop.run(withstand(at, speak_as_stranger(at, from.rest()), {}, false));
    const sb::oob::note hello = note_from(from);
    return at.loop.run(withstand(at, speak_as_holder(at, hello, from), hello.from, true));
}

sb::task<std::string> overhear_hello(meeting_ground& at, sb::oob::note hello) {
    sb::io::listener ear(at.loop.backend(), sb::io::parse_address("127.0.0.1:0"));
    sb::oob::handshake exchange(at.loop.backend(), at.key,
                                sb::io::socket::connect(at.loop.backend(), ear.local_address()));
    co_await exchange.send(hello);
    sb::io::socket line = co_await ear.accept();
    std::array<std::byte, note_size> bytes;
    co_await line.read_exactly(bytes);
    co_return std::string(sb::to_text(bytes));
}

std::string framed(sb::oob::frame_kind kind, std::string_view payload) {
    std::array<std::byte, sb::oob::frame_header::size> header{};
    sb::oob::frame_header{kind, {}, payload.size()}.write(header.data());
    return std::string(sb::to_text(header)).append(payload);
}

texts handshake_seeds() {
    using enum sb::oob::frame_kind;
    constexpr sb::name caller{1, 1};
    const std::string note = choice<std::uint64_t>(caller.bits()) +
                             choice<std::uint64_t>(listening.bits()) + std::string(3, '\0');
    const std::string opening = choice(speaker::holder) + note + note +
                                framed(greeting, packed(std::uint64_t{4096}, "1.1@127.0.0.1:9"));
    meeting_ground at;
    return {choice(speaker::stranger) + at.loop.run(overhear_hello(at, {caller, listening})),
            opening + framed(message, "text") + framed(goodbye, ""), opening + framed(park, ""),
            choice(speaker::cipher) + choice(7) + choice(4) + std::string(3, '\0') +
                "three records of text"};
}

}  // namespace

target handshake_target() {
    using enum sb::oob::frame_kind;
    const std::string one = choice<std::uint64_t>(1);
    return {"handshake",
            run_handshake,
            handshake_seeds,
            {"SIDEBAND", framed(offer, one + one), framed(chunk, "x"), framed(credit, one)}};
}

}  // namespace fuzz
