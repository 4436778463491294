#include <sideband/core/log.hpp>

namespace sideband {

void logger::emit(layer from, log_level level, std::string_view text) {
    write_log(fmt::format("sideband {} {}: {}\n", layer_names[static_cast<std::size_t>(from)],
                          log_level_names[static_cast<std::size_t>(level)], text));
}

}  // namespace sideband
