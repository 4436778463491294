#include <sideband/pmi/support.hpp>

#include "pmix_server.hpp"

// In place of openpmix/, in a build without that library.

namespace sideband::pmi {
namespace {

error built_without_pmix() {
    return {
        errc::not_supported,
        "Sideband was built without OpenPMIx; install its headers, and build with -Dpmix=enabled"};
}

}  // namespace

std::string pmix_version() { throw built_without_pmix(); }

std::unique_ptr<pmix_server> make_pmix_server(head_client& /*head*/, std::string /*namespace_stem*/,
                                              std::string /*directory*/) {
    throw built_without_pmix();
}

}  // namespace sideband::pmi
