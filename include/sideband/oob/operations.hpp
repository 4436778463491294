#pragma once

#include <type_traits>
#include <utility>

#include <sideband/core/operation.hpp>
#include <sideband/oob/station.hpp>

/// The awaiters behind `endpoint`'s calls, which describes them.
namespace sideband::oob {

class [[nodiscard]] send_operation final : public operation<send_operation>, public outgoing {
public:
    template <sendable Bytes>
    send_operation(station& from, name to, topic subject, Bytes&& bytes, until done)
        : outgoing(subject, std::forward<Bytes>(bytes), done), from_(&from), to_(to) {}

    void start(scheduler& /*unused*/) {
        if (peer* next_hop = from_->route(to_, *this)) next_hop->send(*this);
    }

    void cancel() noexcept override { withdraw(); }

private:
    station* from_;
    name to_;
};

/// Gives a `message`, or the `envelope` of one that went into the caller's memory.
template <class Result>
class [[nodiscard]] receive_operation final : public operation<receive_operation<Result>, Result>,
                                              public receive {
public:
    receive_operation(station& at, channel where, pattern accepted, subscription* stream = nullptr)
        : receive(where, accepted), at_(&at) {
        through = stream;
    }

    template <receivable Memory>
    receive_operation(station& at, pattern accepted, Memory&& memory)
        : receive(channel::user, accepted, std::forward<Memory>(memory)), at_(&at) {}

    void start(scheduler& /*unused*/) { at_->post(*this, true); }
    void cancel() noexcept override { withdraw(); }

    Result value() noexcept {
        if constexpr (std::is_same_v<Result, message>) {
            return take_message();
        } else {
            // By parts, as it has just been stored: one wide load would wait for those stores.
            return {got.source, got.tag, got.size};
        }
    }

private:
    station* at_;
};

}  // namespace sideband::oob
