#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sideband/core/shared_bytes.hpp>
#include <sideband/oob/contact.hpp>
#include <sideband/oob/payload.hpp>
#include <sideband/registry/client.hpp>

namespace sideband {

/// A plain key, or a component's, of which all four parts must match.
class modex_key {
public:
    template <std::convertible_to<std::string_view> Text>
    explicit(false) modex_key(const Text& plain)
        : spelling_("key " + std::string(std::string_view(plain))) {}

    modex_key(std::string_view kind, std::string_view component, int major_version,
              int minor_version);

    /// Different for any two keys.
    [[nodiscard]] const std::string& spelling() const noexcept { return spelling_; }

private:
    std::string spelling_;
};

/// The values of one key of one process, in turn.
class modex_watch {
public:
    /// \private
    modex_watch(registry::watch changes, name owner, std::string key) noexcept
        : changes_(std::move(changes)), owner_(owner), key_(std::move(key)) {}

    /// The present value, waiting if there is none, and then each change. After the last, it fails
    /// as `modex::get` does for a missing key.
    task<shared_bytes> next();

private:
    registry::watch changes_;
    name owner_;
    std::string key_;
    std::optional<error> end_;
};

/// The start-up exchange: each process publishes small values, which any other can read.
class modex {
public:
    /// Never suspends. The value goes with the next fence, or sooner if the caller suspends first.
    /// The bytes are copied or taken over. Throws `limit_exceeded` past the limits in
    /// docs/limits.md.
    template <sendable Bytes>
    void put(const modex_key& key, Bytes&& bytes) {
        publish(key, oob::payload(std::forward<Bytes>(bytes)).into_buffer());
    }

    /// After a fence, what was put before it is read locally. Anything else is fetched, and waited
    /// for: a missing key fails with `not_found` once its owner has left, or at once if that is the
    /// caller, and with `peer_lost` if its owner died.
    virtual task<shared_bytes> get(name owner, modex_key key) = 0;

    /// Only what is already here.
    virtual std::optional<shared_bytes> try_get(name owner, const modex_key& key) = 0;

    /// It is in effect when this ends, and until the watch is dropped.
    virtual task<modex_watch> watch(name owner, modex_key key) = 0;

    /// The contacts of a set of processes, in order. It waits for ranks of the set's job that have
    /// yet to join; with `any_job`, only for those of the caller's.
    virtual task<std::vector<contact>> contacts(name set) = 0;

protected:
    ~modex() = default;

private:
    virtual void publish(const modex_key& key, buffer bytes) = 0;
};

}  // namespace sideband
