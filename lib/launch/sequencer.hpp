#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "tree_protocol.hpp"

namespace sideband::launch {

/// One end of the exchange between the head and a daemon: it lets each parcel in once and in
/// order, however often the way between them changes. It does no I/O.
class sequencer {
public:
    explicit sequencer(int daemon) noexcept : daemon_(daemon) {}

    /// Numbers a parcel, and keeps its body until the other end confirms it.
    label stamp(shared_bytes body) {
        unconfirmed_.push_back(std::move(body));
        return label_for(confirmed_ + unconfirmed_.size());
    }

    /// False for a repeat, and for one that has overtaken another: it will be sent again.
    bool admit(const label& given, std::size_t size) {
        if (given.confirmed > confirmed_) {
            unconfirmed_ = tail(unconfirmed_, given.confirmed - confirmed_);
            confirmed_ = given.confirmed;
        }
        if (given.serial != taken_ + 1) return false;
        ++taken_;
        owed_bytes_ += bookkeeping + size;
        return true;
    }

    /// Whether the other end keeps so much for us that it should not wait for our next parcel.
    [[nodiscard]] bool owes_receipt() const noexcept { return owed_bytes_ > most_owed; }
    parcel receipt() { return {.labels = {label_for(0)}}; }

    /// For when the way has changed.
    std::vector<parcel> unconfirmed() {
        std::vector<parcel> again;
        again.reserve(unconfirmed_.size());
        for (const shared_bytes& body : unconfirmed_)
            again.push_back(parcel::holding(body, {label_for(confirmed_ + again.size() + 1)}));
        return again;
    }

private:
    static constexpr std::size_t bookkeeping = 128;
    static constexpr std::size_t most_owed = std::size_t{64} << 10U;

    label label_for(std::uint64_t serial) noexcept {
        owed_bytes_ = 0;
        return {daemon_, serial, taken_};
    }

    int daemon_;
    std::uint64_t confirmed_ = 0;
    std::uint64_t taken_ = 0;
    std::size_t owed_bytes_ = 0;
    std::vector<shared_bytes> unconfirmed_;
};

}  // namespace sideband::launch
