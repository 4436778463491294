#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>

#include <fmt/format.h>

namespace sideband {

enum class layer : std::uint8_t { io, oob, registry, iof, launch };
enum class log_level : std::uint8_t { off, warn, info, debug };

inline constexpr std::array<std::string_view, 5> layer_names{"io", "oob", "registry", "iof",
                                                             "launch"};
inline constexpr std::array<std::string_view, 4> log_level_names{"off", "warn", "info", "debug"};

/// How much each layer says. As text: "info", or "warn,oob=debug".
struct log_levels {
    std::array<log_level, layer_names.size()> of_layer{};

    [[nodiscard]] bool wants(layer from, log_level level) const noexcept {
        return level <= of_layer[static_cast<std::size_t>(from)];
    }
};

/// Formats a line only if its layer's level asks for it.
class logger {
public:
    template <class... Args>
    void log(layer from, log_level level, fmt::format_string<Args...> format, Args&&... args) {
        if (levels_.wants(from, level)) [[unlikely]] {
            emit(from, level, fmt::format(format, std::forward<Args>(args)...));
        }
    }

    void set_levels(log_levels levels) noexcept { levels_ = levels; }

protected:
    explicit logger(log_levels levels = {}) noexcept : levels_(levels) {}
    ~logger() = default;

private:
    void emit(layer from, log_level level, std::string_view text);
    virtual void write_log(std::string_view line) = 0;

    log_levels levels_;
};

}  // namespace sideband
