#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include <sideband/core/unpack.hpp>

/// How each kind of object that `client::protect` takes is saved and restored.
namespace sideband::cr {

class protected_object {
public:
    virtual ~protected_object() = default;

    /// The same in every build in which it means the same.
    [[nodiscard]] virtual std::string type() const = 0;

    /// Its saved form, which may be made in `scratch`.
    virtual bytes_view save(buffer& scratch) = 0;

    /// Where a saved form of `size` bytes is to be read to. It has another size if that cannot be.
    virtual writable_bytes make_room(std::size_t size, buffer& scratch) = 0;

    /// The room has been filled.
    virtual void adopt(bytes_view /*saved*/) {}
};

/// As in the source, without namespaces or enclosing functions.
std::string plain_name(const std::type_info& type);

/// Elements that are saved as they lie in memory. `Range` is a span, or a reference to a container.
template <class Range>
class protected_elements final : public protected_object {
    using element = std::remove_reference_t<decltype(*std::data(std::declval<Range&>()))>;
    static_assert(!std::is_const_v<element>, "what is protected must be writable");
    static_assert(!std::is_pointer_v<element>, "a pointer means nothing after a restart");

public:
    explicit protected_elements(Range items) noexcept : items_(items) {}

    [[nodiscard]] std::string type() const override {
        std::string named = plain_name(typeid(element));
        // A container would take elements that have changed size for another count of them.
        if constexpr (!std::is_arithmetic_v<element> && requires { items_.resize(0); })
            named += " of " + std::to_string(sizeof(element)) + " bytes";
        return named;
    }

    bytes_view save(buffer& /*unused*/) override { return memory(); }

    writable_bytes make_room(std::size_t size, buffer& /*unused*/) override {
        if constexpr (requires { items_.resize(size); }) items_.resize(size / sizeof(element));
        return memory();
    }

private:
    writable_bytes memory() noexcept {
        return std::as_writable_bytes(std::span(std::data(items_), std::size(items_)));
    }

    Range items_;
};

/// `Object` is a span, or a reference to anything packable.
template <class Object>
class protected_packable final : public protected_object {
public:
    explicit protected_packable(Object object) noexcept : object_(object) {}

    [[nodiscard]] std::string type() const override { return "packed value"; }

    bytes_view save(buffer& scratch) override {
        scratch = pack(object_);
        return scratch.bytes();
    }

    writable_bytes make_room(std::size_t size, buffer& scratch) override {
        scratch.reset(size, size);
        return scratch.bytes();
    }

    void adopt(bytes_view saved) override {
        unpacker reader(saved);
        reader.read(object_);
        reader.expect_end();
        if (!reader.has_lent()) return;
        viewed_ = buffer(saved);
        unpacker(viewed_.bytes()).read(object_);
    }

private:
    Object object_;
    buffer viewed_;  ///< What any `string_view` in it has been restored to.
};

template <class T>
inline constexpr bool is_span = false;
template <class Element, std::size_t Extent>
inline constexpr bool is_span<std::span<Element, Extent>> = true;

template <class T>
concept flat_range = !std::is_same_v<T, buffer> && !detail::lists_fields<T> && requires(T& items) {
    std::size(items);
    requires std::is_trivially_copyable_v<std::remove_reference_t<decltype(*std::data(items))>>;
};

template <class Given>
std::unique_ptr<protected_object> make_protected(Given&& object) {
    using plain = std::remove_cvref_t<Given>;
    using held = std::conditional_t<is_span<plain>, plain, plain&>;
    static_assert(!std::is_pointer_v<plain> && !std::is_member_pointer_v<plain>,
                  "a pointer means nothing after a restart: protect a span of what it points to");
    static_assert(is_span<plain> || std::is_same_v<Given, plain&>,
                  "protect keeps a reference, so it needs a writable object that stays");
    if constexpr (flat_range<plain>) {
        return std::make_unique<protected_elements<held>>(object);
    } else if constexpr (std::is_trivially_copyable_v<plain> && !is_span<plain>) {
        return std::make_unique<protected_elements<std::span<plain>>>(
            std::span(std::addressof(object), 1));
    } else {
        return std::make_unique<protected_packable<held>>(object);
    }
}

}  // namespace sideband::cr
