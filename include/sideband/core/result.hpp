#pragma once

#include <type_traits>
#include <utility>
#include <variant>

#include <sideband/core/error.hpp>

namespace sideband {

/// Stands for `void` where a value is needed, as in the tuple that `when_all` gives.
template <class T>
using value_or_unit = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

/// An outcome held as a value: true if it succeeded. Reading the value of a failure throws it.
template <class T = void>
class [[nodiscard]] result {
    using stored = value_or_unit<T>;

public:
    result()
        requires std::is_void_v<T>
    = default;
    explicit(false) result(stored value) : state_(std::in_place_index<0>, std::move(value)) {}
    explicit(false) result(sideband::error failure)
        : state_(std::in_place_index<1>, std::move(failure)) {}

    [[nodiscard]] bool has_value() const noexcept { return state_.index() == 0; }
    explicit operator bool() const noexcept { return has_value(); }

    void throw_if_failed() const {
        if (!has_value()) throw sideband::error(error());
    }

    stored& value() & { return checked(*this); }
    [[nodiscard]] const stored& value() const& { return checked(*this); }
    stored value() && { return std::move(checked(*this)); }

    stored& operator*() & { return value(); }
    const stored& operator*() const& { return value(); }
    stored operator*() && { return std::move(value()); }
    stored* operator->() { return &value(); }
    const stored* operator->() const { return &value(); }

    /// Only for a failure.
    [[nodiscard]] const sideband::error& error() const { return std::get<1>(state_); }

    /// The failure's code, or an empty one.
    [[nodiscard]] std::error_code code() const {
        return has_value() ? std::error_code() : error().code();
    }

private:
    static auto& checked(auto& self) {
        self.throw_if_failed();
        return std::get<0>(self.state_);
    }

    std::variant<stored, sideband::error> state_;
};

}  // namespace sideband
