#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <tuple>
#include <type_traits>
#include <variant>

#include <sideband/core/endian.hpp>
#include <sideband/core/error.hpp>
#include <sideband/core/pack_format.hpp>

namespace sideband {
namespace detail {

[[noreturn]] void nested_too_deeply();

/// Walks values in packed order. Without `Writes` it only counts bytes, so that one exact
/// allocation serves the pass that writes.
template <bool Writes>
class packer {
public:
    explicit packer(std::byte* out = nullptr) noexcept : out_(out) {}

    [[nodiscard]] std::size_t size() const noexcept { return size_; }

    template <class T>
    void value(const T& item) {
        if constexpr (std::same_as<T, bool>) {
            header(packed_type::boolean, item ? 1 : 0);
        } else if constexpr (number<T>) {
            raw(number_type<T>());
            raw(item);
        } else if constexpr (std::is_enum_v<T>) {
            value(static_cast<std::underlying_type_t<T>>(item));
        } else if constexpr (is_instance<T, std::chrono::duration>) {
            time_span(item);
        } else if constexpr (std::same_as<T, tag>) {
            value(item.value);
        } else if constexpr (std::same_as<T, name>) {
            raw(packed_type::name);
            raw(item.bits());
        } else if constexpr (text<T>) {
            const std::string_view characters = item;
            header(packed_type::string, characters.size());
            block(to_bytes(characters));
        } else {
            if (++depth_ > max_pack_depth) nested_too_deeply();
            composite(item);
            --depth_;
        }
    }

private:
    template <class T>
    void time_span(T item) {
        if (const auto exact = exact_duration<std::chrono::nanoseconds>(item))
            return value(std::int64_t{exact->count()});
        value(duration_record<T>(item.count(), T::period::num, T::period::den));
    }

    template <class T>
    void composite(const T& item) {
        if constexpr (is_instance<T, std::optional>) {
            header(packed_type::optional, item ? 1 : 0);
            if (item) value(*item);
        } else if constexpr (is_instance<T, std::variant>) {
            header(packed_type::variant, item.index());
            std::visit([this](const auto& held) { this->value(held); }, item);
        } else if constexpr (container<T>) {
            elements(item);
        } else if constexpr (tuple_like<T>) {
            header(packed_type::record, std::tuple_size_v<T>);
            std::apply([&](const auto&... fields) { (this->value(fields), ...); }, item);
        } else {
            static_assert(user_struct<T>, "this type cannot be packed: see sideband/core/pack.hpp");
            // Nothing is written through it; this spares users a const twin of fields().
            composite(tie_fields(const_cast<T&>(item)));
        }
    }

    template <container T>
    void elements(const T& items) {
        constexpr packed_type type = container_type<T>();
        const auto count =
            static_cast<std::size_t>(std::distance(std::begin(items), std::end(items)));
        header(type, count);
        if constexpr (type == packed_type::numbers) raw(number_type<element_of<T>>());
        if constexpr (type == packed_type::map) {
            for (const auto& [key, mapped] : items) {
                value(key);
                value(mapped);
            }
        } else if constexpr (type == packed_type::list) {
            for (const auto& item : items) value<element_of<T>>(item);
        } else if constexpr (contiguous<T> && host_is_little_endian) {
            block(std::as_bytes(std::span(std::data(items), count)));
        } else {
            for (const auto item : items) raw(item);
        }
    }

    void header(packed_type type, std::uint64_t count) noexcept {
        raw(type);
        for (; count >= 0x80; count >>= 7U) raw(static_cast<std::uint8_t>(count | 0x80U));
        raw(static_cast<std::uint8_t>(count));
    }

    void raw(auto item) noexcept {
        if constexpr (Writes) store_little(out_ + size_, item);
        size_ += sizeof item;
    }

    void block(bytes_view bytes) noexcept {
        if constexpr (Writes) copy_bytes(out_ + size_, bytes);
        size_ += bytes.size();
    }

    std::byte* out_;
    std::size_t size_ = 0;
    int depth_ = 0;
};

}  // namespace detail

/// Turns values into bytes that `unpack` reads back, with their types, on a host of either byte
/// order. It takes numbers, bools, enums, durations, strings, bytes, names, tags, standard
/// containers, pairs, tuples, optionals, variants and structs of those. A plain aggregate of up to
/// 12 members needs nothing more; any other struct has `auto fields() { return std::tie(...); }`.
template <class... Values>
buffer pack(const Values&... values) {
    detail::packer<false> counter;
    (counter.value(values), ...);
    buffer packed;
    packed.reset(counter.size(), counter.size());
    [[maybe_unused]] detail::packer<true> writer(packed.data());
    (writer.value(values), ...);
    return packed;
}

}  // namespace sideband
