#include <array>

#include <sideband/core/participant.hpp>

namespace sideband {

std::string to_string(occasion when) {
    constexpr std::array words{"prepare", "continue", "restart", "terminate", "error"};
    return words.at(static_cast<std::size_t>(when));
}

}  // namespace sideband
