#include <fmt/format.h>

#include <sideband/core/log.hpp>

namespace sideband {

void logger::emit(layer from, log_level level, fmt::string_view format, fmt::format_args args) {
    write_log(fmt::format("sideband {} {}: {}\n", layer_names[static_cast<std::size_t>(from)],
                          log_level_names[static_cast<std::size_t>(level)],
                          fmt::vformat(format, args)));
}

}  // namespace sideband
