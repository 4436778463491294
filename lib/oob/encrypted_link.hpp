#pragma once

#include <cstddef>
#include <vector>

#include "cipher.hpp"
#include "link.hpp"

namespace sideband::oob {

/// A link whose bytes travel in encrypted records. No byte is decoded before it is authenticated.
class encrypted_link final : public link {
public:
    encrypted_link(link_ends ends, io::socket socket, cipher_pair ciphers) noexcept
        : link(ends, std::move(socket)), ciphers_(std::move(ciphers)) {}

    [[nodiscard]] std::size_t unacknowledged() const noexcept override;

private:
    io::status send(std::span<const bytes_view> from) noexcept override;
    io::status receive() override;

    cipher_pair ciphers_;
    std::vector<std::byte> unsent_;   ///< Records that the socket did not take,
    std::size_t unsent_text_ = 0;     ///< and how much of the stream is sent once it has.
    std::vector<std::byte> cut_off_;  ///< The start of a record.

    // A peer may leave as soon as it has the last message, so what follows that is told apart.
    std::size_t message_text_ = 0;  ///< Of `unsent_text_`, through the last record of a message.
    std::size_t trailer_ = 0;       ///< The size of all records since that one.
};

}  // namespace sideband::oob
