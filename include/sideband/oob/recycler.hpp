#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include <sideband/core/buffer.hpp>

/// Keeps freed memory for reuse, so that steady traffic does not allocate.
namespace sideband::oob {

inline constexpr std::size_t recycled_bytes_limit = std::size_t{4} << 20U;

template <class T>
class recycler {
public:
    recycler() = default;
    recycler(recycler&&) = delete;
    ~recycler() {
        while (first_ != nullptr) ::operator delete(pop());
    }

    T& make() { return *new (memory()) T; }

    template <class... Arguments>
    T& make(Arguments&&... arguments) {
        void* const place = memory();
        try {
            return *new (place) T(std::forward<Arguments>(arguments)...);
        } catch (...) {
            ::operator delete(place);
            throw;
        }
    }

    void discard(T& object) noexcept {
        std::destroy_at(&object);
        if (count_ == recycled_bytes_limit / sizeof(T)) return ::operator delete(&object);
        first_ = new (&object) spare{first_};
        ++count_;
    }

private:
    struct spare {
        spare* next;
    };

    void* memory() { return first_ != nullptr ? pop() : ::operator new(sizeof(T)); }

    void* pop() noexcept {
        --count_;
        return std::exchange(first_, first_->next);
    }

    spare* first_ = nullptr;
    std::size_t count_ = 0;
};

/// Makes objects that go back to a recycler when dropped, and that may outlive their maker.
template <class T>
class pool {
public:
    struct returner {
        void operator()(T* object) const noexcept { home->discard(*object); }

        std::shared_ptr<recycler<T>> home;
    };
    using pointer = std::unique_ptr<T, returner>;

    template <class... Arguments>
    pointer make(Arguments&&... arguments) {
        return {&home_->make(std::forward<Arguments>(arguments)...), returner{home_}};
    }

private:
    std::shared_ptr<recycler<T>> home_ = std::make_shared<recycler<T>>();
};

/// Buffers in eight sizes for each power of two, so that little of one is wasted.
class buffer_recycler {
public:
    /// Makes the empty `target` hold `size` bytes of unspecified content.
    void provide(buffer& target, std::size_t size) {
        std::size_t capacity = size;
        if (is_recycled(size)) {
            const std::size_t step = std::size_t{1} << step_bits(size);
            capacity = (size + step - 1) & ~(step - 1);
            if (auto& spares = spares_[class_of(size)]; !spares.empty()) {
                target = std::move(spares.back());
                spares.pop_back();
                bytes_ -= capacity;
            }
        }
        target.reset(size, capacity);
    }

    /// Takes a buffer that `provide` filled.
    void reclaim(buffer& spent) {
        if (!is_recycled(spent.capacity())) return;
        // Starting afresh lets go of sizes that are no longer in use.
        if (bytes_ + spent.capacity() > recycled_bytes_limit) *this = {};
        bytes_ += spent.capacity();
        spares_[class_of(spent.capacity())].push_back(std::move(spent));
    }

private:
    static constexpr std::size_t largest = recycled_bytes_limit / 4;

    static constexpr bool is_recycled(std::size_t size) noexcept {
        return size > buffer::inline_capacity && size <= largest;
    }
    static constexpr std::size_t step_bits(std::size_t size) noexcept {
        return static_cast<std::size_t>(std::bit_width(size - 1)) - 4;
    }
    static constexpr std::size_t class_of(std::size_t size) noexcept {
        return (8 * step_bits(size)) + ((size - 1) >> step_bits(size) & 7U);
    }

    std::array<std::vector<buffer>, 8 * std::bit_width(largest >> 3U)> spares_;
    std::size_t bytes_ = 0;
};

}  // namespace sideband::oob
