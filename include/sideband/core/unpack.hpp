#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <limits>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

#include <sideband/core/pack.hpp>

namespace sideband {

/// Reads packed values one after another. Throws `wrong_type` or `truncated`, saying what it met
/// and where; bad bytes can do no more than that.
class unpacker {
public:
    explicit unpacker(bytes_view packed) noexcept : packed_(packed) {}

    /// Reads the next value, which must be a `T`.
    template <class T>
    T next() {
        T item{};
        read(item);
        return item;
    }

    /// The bytes not yet read.
    [[nodiscard]] bytes_view rest() const noexcept { return packed_.subspan(offset_); }

    /// Whether anything that it has read views the packed bytes.
    [[nodiscard]] bool has_lent() const noexcept { return has_lent_; }

    /// Throws `wrong_type` if any are left.
    void expect_end() const {
        if (!rest().empty()) mismatch("the end", "more bytes");
    }

    /// Reads into an object that exists. A `string_view` or `bytes_view` will view the packed
    /// bytes.
    template <class T>
    void read(T& item) {
        using namespace detail;
        if constexpr (std::same_as<T, std::string_view> || std::same_as<T, bytes_view>)
            has_lent_ = true;
        if constexpr (std::same_as<T, bool>) {
            item = choice(packed_type::boolean, 2) == 1;
        } else if constexpr (number<T>) {
            expect(number_type<T>());
            item = raw<T>();
        } else if constexpr (std::is_enum_v<T>) {
            item = static_cast<T>(next<std::underlying_type_t<T>>());
        } else if constexpr (is_instance<T, std::chrono::duration>) {
            item = time_span<T>();
        } else if constexpr (std::same_as<T, tag>) {
            read(item.value);
        } else if constexpr (std::same_as<T, name>) {
            expect(packed_type::name);
            item = name::from_bits(raw<std::uint64_t>());
        } else if constexpr (text<T>) {
            item = to_text(take(header(packed_type::string)));
        } else if constexpr (std::same_as<T, buffer> || std::same_as<T, bytes_view>) {
            item = T(take(header(packed_type::bytes)));
        } else {
            if (++depth_ > max_pack_depth) nested_too_deeply();
            composite(item);
            --depth_;
        }
    }

private:
    using packed_type = detail::packed_type;

    template <class T>
    T time_span() {
        if (!rest().empty() && rest().front() == static_cast<std::byte>(packed_type::record)) {
            using limits = std::numeric_limits<typename T::rep>;
            const long double count = count_in(T::period::num, T::period::den);
            if (!limits::is_integer || (count >= limits::lowest() && count <= limits::max())) {
                const auto held = static_cast<typename T::rep>(count);
                if (!limits::is_integer || held == count) return T(held);
            }
        } else {
            const std::chrono::nanoseconds whole(next<std::int64_t>());
            if constexpr (std::floating_point<typename T::rep>) return whole;
            if (const auto exact = detail::exact_duration<T>(whole)) return *exact;
        }
        mismatch("a duration", "one that this unit cannot hold");
    }

    template <class T>
    void composite(T& item) {
        using namespace detail;
        if constexpr (is_instance<T, std::optional>) {
            item.reset();
            if (choice(packed_type::optional, 2) == 1) item = next<typename T::value_type>();
        } else if constexpr (is_instance<T, std::variant>) {
            alternative(item, std::make_index_sequence<std::variant_size_v<T>>());
        } else if constexpr (container<T>) {
            elements(item);
        } else if constexpr (tuple_like<T>) {
            expect_count(std::tuple_size_v<T>, header(packed_type::record), "fields");
            std::apply([&](auto&... fields) { (this->read(fields), ...); }, item);
        } else {
            static_assert(user_struct<T>, "this type cannot be packed: see sideband/core/pack.hpp");
            auto fields = tie_fields(item);
            composite(fields);
        }
    }

    template <class Variant, std::size_t... Index>
    void alternative(Variant& item, std::index_sequence<Index...> /*unused*/) {
        const std::size_t held = choice(packed_type::variant, sizeof...(Index));
        ((held == Index ? read(item.template emplace<Index>()) : void()), ...);
    }

    template <detail::container T>
    void elements(T& items) {
        using element = detail::element_of<T>;
        constexpr packed_type type = detail::container_type<T>();
        constexpr bool flat = type == packed_type::numbers || type == packed_type::bytes;
        const std::size_t count = header(type);
        if constexpr (type == packed_type::numbers) expect(detail::number_type<element>());
        // Checked before anything is allocated, so that a false count costs nothing.
        if (count > rest().size() / (flat ? sizeof(element) : 2)) ran_out();

        if constexpr (!requires { items.clear(); }) {
            expect_count(std::size(items), count, "elements");
            overwrite<flat>(items);
        } else if constexpr (flat && requires { items.resize(count); }) {
            items.resize(count);
            overwrite<flat>(items);
        } else {
            items.clear();
            append<flat>(items, count);
        }
    }

    template <bool Flat, class T>
    void overwrite(T& items) {
        if constexpr (Flat && detail::contiguous<T> && detail::host_is_little_endian) {
            const auto room = std::as_writable_bytes(std::span(items));
            detail::copy_bytes(room.data(), take(room.size()));
        } else {
            for (auto& item : items) item = next_element<Flat, detail::element_of<T>>();
        }
    }

    template <bool Flat, class T>
    void append(T& items, std::size_t count) {
        using element = detail::element_of<T>;
        if constexpr (requires { items.before_begin(); }) {
            for (auto last = items.before_begin(); count > 0; --count) {
                last = items.insert_after(last, next_element<Flat, element>());
            }
        } else if constexpr (detail::keyed<T>) {
            for (; count > 0; --count) {
                auto key = next<typename T::key_type>();
                items.emplace_hint(items.end(), std::move(key), next<typename T::mapped_type>());
            }
        } else {
            for (; count > 0; --count) items.insert(items.end(), next_element<Flat, element>());
        }
    }

    template <bool Flat, class Element>
    Element next_element() {
        if constexpr (Flat) {
            return raw<Element>();
        } else {
            return next<Element>();
        }
    }

    bytes_view take(std::size_t size) {
        if (size > rest().size()) ran_out();
        offset_ += size;
        return packed_.subspan(offset_ - size, size);
    }

    template <class T>
    T raw() {
        return detail::load_little<T>(take(sizeof(T)).data());
    }

    void expect(packed_type wanted) {
        const auto found = raw<packed_type>();
        if (found != wanted) [[unlikely]]
            mismatch(wanted, found);
    }

    std::size_t header(packed_type type) {
        expect(type);
        std::uint64_t count = 0;
        for (unsigned shift = 0; shift < 63; shift += 7) {
            const auto digit = raw<std::uint8_t>();
            count |= std::uint64_t{digit & 0x7fU} << shift;
            if (digit < 0x80) return count;
        }
        mismatch("a count", "an endless number");
    }

    /// Reads a `duration_record` of any type, and gives it in units of `above / below` seconds.
    long double count_in(std::int64_t above, std::int64_t below);
    std::size_t choice(packed_type type, std::size_t choices);
    void expect_count(std::size_t wanted, std::size_t found, std::string_view of) const;
    [[noreturn]] void mismatch(packed_type wanted, packed_type found) const;
    [[noreturn]] void mismatch(std::string_view wanted, std::string_view found) const;
    [[noreturn]] void ran_out() const;

    bytes_view packed_;
    std::size_t offset_ = 0;
    int depth_ = 0;
    bool has_lent_ = false;
};

/// Reads what `pack` made, all of it: one value, or a tuple of several. The types must be those
/// that were packed, to the width of each number; containers of one kind may stand for each other.
template <class T, class... More>
auto unpack(bytes_view packed) {
    unpacker reader(packed);
    auto values = [&] {
        if constexpr (sizeof...(More) == 0) {
            return reader.next<T>();
        } else {
            return std::tuple<T, More...>{reader.next<T>(), reader.next<More>()...};
        }
    }();
    reader.expect_end();
    return values;
}

/// The same, from a message or anything else that has `bytes()`.
template <class T, class... More, class Holder>
    requires requires(const Holder& holder) { bytes_view(holder.bytes()); }
auto unpack(const Holder& holder) {
    return unpack<T, More...>(bytes_view(holder.bytes()));
}

}  // namespace sideband
