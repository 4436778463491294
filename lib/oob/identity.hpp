#pragma once

#include <cstdint>

#include <sideband/core/settings.hpp>
#include <sideband/io/loop.hpp>
#include <sideband/oob/contact.hpp>
#include <sideband/oob/secret.hpp>

#include "handshake.hpp"

namespace sideband::oob {

/// What one endpoint brings to each of its handshakes.
struct identity {
    io::loop* loop;
    sideband::settings settings;
    secret key;
    sideband::contact contact;
    std::uint64_t incarnation = 0;

    [[nodiscard]] name id() const noexcept { return contact.who; }

    [[nodiscard]] note note_to(name peer, answer given = answer::proceed,
                               std::uint64_t generation = 0) const noexcept {
        return {id(), peer, incarnation, generation, given};
    }

    /// How long to wait for a note: a peer that is overseen may just be computing.
    [[nodiscard]] duration patience(bool overseen) const noexcept {
        return overseen ? duration::max() : *settings.handshake_timeout;
    }

    [[nodiscard]] passage passage_at(const io::address& listener) const noexcept {
        if (!listener.is_ip()) return passage::unix_socket;
        if (*settings.transport == transport_choice::encrypted) return passage::exposed;
        return listener.is_loopback() || *settings.plaintext ? passage::trusted : passage::exposed;
    }

    /// The runtime's links carry too little to be worth rings.
    [[nodiscard]] bool may_share_memory_with(name peer) const noexcept {
        return *settings.transport <= transport_choice::shm && peer.job != runtime_job &&
               id().job != runtime_job && loop->backend().sharing() != nullptr;
    }

    template <class... Args>
    void log(log_level level, fmt::format_string<Args...> format, Args&&... args) const {
        if (!loop->settings().log->wants(layer::oob, level)) return;
        loop->log(layer::oob, level, "{}: {}", id(),
                  fmt::format(format, std::forward<Args>(args)...));
    }
};

}  // namespace sideband::oob
