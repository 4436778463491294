#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <sideband/core/buffer.hpp>
#include <sideband/io/network.hpp>

namespace sideband::io {

/// The backend's files, signals and child processes.
class host {
protected:
    ~host() = default;
};

}  // namespace sideband::io
