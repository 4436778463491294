#include "handshake.hpp"

#include <algorithm>

#include <fmt/core.h>

#include <sideband/core/endian.hpp>

namespace sideband::oob {
namespace {

using detail::load_little;
using detail::store_little;

constexpr std::string_view magic = "SIDEBAND";
constexpr std::size_t preamble_size = 12;
constexpr std::size_t nonce_size = 16;
constexpr std::size_t body_size = 64;
constexpr std::uint16_t exposed_flag = 1;

/// A note as it travels, behind the previous signature, which is signed with it but not sent.
class signed_note {
public:
    explicit signed_note(const secret::signature& previous) {
        std::ranges::copy(previous, bytes_.begin());
        store_little(detail::copy_bytes(wire().data(), to_bytes(magic)), protocol_version);
    }

    writable_bytes wire() { return std::span(bytes_).subspan(secret::size); }
    writable_bytes signed_part() { return std::span(bytes_).first(secret::size + body_size); }
    writable_bytes nonce() { return signed_part().last(nonce_size); }
    writable_bytes signature() { return wire().last(secret::size); }

    void write(const note& content, bool is_exposed) {
        std::byte* to = store_little(wire().data() + preamble_size, content.answer);
        to = store_little(to, is_exposed ? exposed_flag : std::uint16_t{0});
        for (const std::uint64_t word :
             {content.from.bits(), content.to.bits(), content.incarnation, content.generation}) {
            to = store_little(to, word);
        }
    }

    note read() {
        const std::byte* const from = wire().data() + preamble_size;
        const auto word = [&](std::size_t index) {
            return load_little<std::uint64_t>(from + sizeof(answer) + sizeof exposed_flag +
                                              (8 * index));
        };
        return {.from = name::from_bits(word(0)),
                .to = name::from_bits(word(1)),
                .incarnation = word(2),
                .generation = word(3),
                .answer = load_little<answer>(from)};
    }

    bool says_exposed() {
        const std::byte* const flags = wire().data() + preamble_size + sizeof(answer);
        return (load_little<std::uint16_t>(flags) & exposed_flag) != 0;
    }

    void check_preamble() {
        if (!to_text(wire()).starts_with(magic)) {
            throw error(errc::protocol_violation, "it does not speak Sideband's protocol");
        }
        const auto version = load_little<std::uint32_t>(wire().data() + magic.size());
        if (version == protocol_version) return;
        throw error(errc::version_mismatch, fmt::format("it speaks protocol version {}, and we {}",
                                                        version, protocol_version));
    }

private:
    std::array<std::byte, secret::size + body_size + secret::size> bytes_{};
};

}  // namespace

task<> handshake::send(note content) {
    signed_note out(last_);
    out.write(content, is_exposed_);
    spoke_last_ = true;
    backend_->randomize(out.nonce());
    last_ = key_->sign(out.signed_part());
    std::ranges::copy(last_, out.signature().begin());
    co_await socket_.write_all(out.wire());
}

task<note> handshake::receive() {
    signed_note in(last_);
    // One read takes a note that has all arrived, so a deadline that passed while we computed
    // cannot fall between its halves.
    const std::size_t size = co_await socket_.read_at_least(in.wire(), preamble_size);
    in.check_preamble();
    co_await socket_.read_exactly(in.wire().subspan(size));
    std::ranges::copy(in.signature(), last_.begin());
    if (!key_->verify(in.signed_part(), last_))
        throw error(errc::wrong_secret, "its secret is not ours");
    is_exposed_ = is_exposed_ || in.says_exposed();
    spoke_last_ = false;
    co_return in.read();
}

/// The last signature depends on all four nonces. What is signed here is shorter than any note, so
/// no key is ever a signature that travels.
std::optional<cipher_pair> handshake::ciphers() const {
    if (!is_exposed_) return std::nullopt;
    const auto cipher_from = [this](bool last_speaker) {
        std::array<std::byte, secret::size + 1> input{};
        std::ranges::copy(last_, input.begin());
        input.back() = static_cast<std::byte>(last_speaker);
        return cipher(key_->sign(input));
    };
    return cipher_pair{cipher_from(spoke_last_), cipher_from(!spoke_last_)};
}

task<note> handshake::ask(note content) {
    co_await send(content);
    co_return co_await receive();
}

task<> handshake::rebuff() {
    signed_note out(last_);
    co_await socket_.write_all(out.wire());
}

}  // namespace sideband::oob
