#include <algorithm>
#include <optional>

#include <fmt/format.h>
#include <sodium.h>

#include <sideband/core/text.hpp>
#include <sideband/io/host.hpp>
#include <sideband/launch/session.hpp>

#include "placement.hpp"

namespace sideband::launch {
namespace {

/// Directories are called `sideband-PID-RANDOM`.
constexpr std::string_view stem = "/sideband-";

/// 0 if it is not one of ours.
int owner_of(std::string_view directory) {
    const auto parts = detail::split(directory.substr(directory.rfind('/') + 1), '-');
    return parts.size() == 3 ? detail::parse_number<int>(parts[1]).value_or(0) : 0;
}

/// In order of preference. A variable may name a directory that is another user's, as after `su`.
std::vector<std::string> runtime_directories(io::loop& loop) {
    if (!loop.settings().runtime_dir->empty()) return {*loop.settings().runtime_dir};
    const std::vector<std::string> environment = loop.backend().environment();
    std::vector<std::string> found;
    for (std::string_view each :
         {detail::find_variable(environment, "XDG_RUNTIME_DIR").value_or(""),
          detail::find_variable(environment, "TMPDIR").value_or(""), std::string_view("/tmp")}) {
        while (each.ends_with('/')) each.remove_suffix(1);
        if (!each.empty() && std::ranges::find(found, each) == found.end())
            found.emplace_back(each);
    }
    return found;
}

std::string make_directory(io::loop& loop) {
    io::host& host = loop.backend().host();
    const std::vector<std::string> places = runtime_directories(loop);
    for (auto place = places.begin();; ++place) {
        try {
            return host.make_unique_directory(
                fmt::format("{}{}{}-", *place, stem, host.process_id()));
        } catch (const error& failure) {
            if (place + 1 != places.end()) continue;
            throw error(failure.code(), fmt::format("{}; {} chooses the place", failure.what(),
                                                    loop.settings().runtime_dir.variable()));
        }
    }
}

}  // namespace

session session::create(io::loop& loop) {
    io::host& host = loop.backend().host();
    session made{make_directory(loop), host.process_id()};
    std::array<std::byte, secret::size> material;
    loop.backend().randomize(material);
    try {
        host.write_file(made.directory + "/secret", material);
    } catch (const error&) {
        host.remove(made.directory);
        throw;
    }
    ::sodium_memzero(material.data(), material.size());
    return made;
}

std::optional<std::pair<session, job_id>> session::enclosing(io::loop& loop) {
    const auto place = placement::from_environment(loop.backend().environment());
    if (place.session.empty()) return std::nullopt;
    return std::pair(session{place.session, owner_of(place.session)}, place.self.job);
}

std::vector<session> session::list(io::loop& loop) {
    io::host& host = loop.backend().host();
    std::vector<session> living;
    for (const std::string& place : runtime_directories(loop)) {
        for (std::string& path : host.private_directories(place + std::string(stem))) {
            const int owner = owner_of(path);
            if (owner > 0 && host.process_exists(owner)) living.push_back({std::move(path), owner});
        }
    }
    std::ranges::sort(living, {}, &session::process_id);
    return living;
}

contact session::head() const { return {head_name, {io::unix_address(directory + "/socket")}}; }

secret session::read_secret(io::loop& loop) const {
    buffer material = loop.backend().host().read_file(directory + "/secret", secret::size);
    const secret key(material.bytes());
    ::sodium_memzero(material.data(), material.size());
    return key;
}

}  // namespace sideband::launch
