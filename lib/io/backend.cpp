#include <sideband/core/error.hpp>
#include <sideband/io/backend.hpp>

namespace sideband::io {

storage& backend::storage() {
    throw error(errc::not_supported, "this backend has no durable files");
}

imaging& backend::imaging() {
    throw error(errc::not_supported, "this backend cannot make images of a process");
}

}  // namespace sideband::io
