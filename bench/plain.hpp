// For the programs whose start-up is timed. Nothing here needs the C++ library at run time: a
// peer's client would be written in C, and must not be made to load it.
#pragma once

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace bench {

inline void require(bool succeeded, const char* step) {
    if (succeeded) return;
    std::fprintf(stderr, "%s failed\n", step);
    std::exit(1);
}

inline std::size_t number(const char* text) {
    char* end = nullptr;
    std::size_t value = text ? std::strtoul(text, &end, 10) : 0;
    require(end != text && *end == '\0', "reading a number");
    return value;
}

/// What a rank publishes at start-up. It is printable, so that PMI-1 need not encode it.
class card {
public:
    card(std::size_t rank, std::size_t size) : size_(size) {
        require(size >= digits && size <= sizeof text_, "fitting the card");
        for (std::size_t i = 0; i < digits; ++i)
            text_[i] = static_cast<char>('a' + ((rank >> (4 * i)) & 15));
        // Doubling keeps this cheap: every rank makes every other's card to check it.
        for (std::size_t done = digits; done < size; done *= 2)
            std::copy_n(text_, std::min(done, size - done), text_ + done);
    }

    std::string_view text() const { return {text_, size_}; }

    void check(const void* bytes, std::size_t size) const {
        require(std::string_view(static_cast<const char*>(bytes), size) == text(),
                "checking a card");
    }

private:
    static constexpr std::size_t digits = 8;

    char text_[512];
    std::size_t size_;
};

}  // namespace bench
