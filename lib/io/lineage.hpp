#pragma once

#include <string>

#include <sideband/core/error.hpp>
#include <sideband/core/text.hpp>
#include <sideband/io/storage.hpp>

namespace sideband::io {

/// Makes every name in the path of `directory` durable. Whoever made one may not have lived to.
inline void sync_lineage(storage& disk, const std::string& directory) {
    std::string above = directory;
    for (std::size_t left = detail::split(directory, '/').size(); left != 0; --left) {
        try {
            disk.sync(above += "/..");
        } catch (const error& failure) {
            // The user cannot have made a name there.
            if (failure.code() != std::errc::permission_denied &&
                failure.code() != std::errc::read_only_file_system)
                throw;
        }
    }
}

}  // namespace sideband::io
