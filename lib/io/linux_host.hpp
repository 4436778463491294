#pragma once

#include <sideband/io/host.hpp>

namespace sideband::io {

class linux_host final : public host {};

}  // namespace sideband::io
