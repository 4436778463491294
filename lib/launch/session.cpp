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

/// Directories are called `sideband-PID-RANDOM` or, but for a head's, `sideband-PID-DAEMON-RANDOM`.
constexpr std::string_view stem = "/sideband-";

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

std::string make_directory(io::loop& loop, int daemon_number) {
    io::host& host = loop.backend().host();
    const std::string number = daemon_number == 0 ? "" : fmt::format("{}-", daemon_number);
    const std::vector<std::string> places = runtime_directories(loop);
    for (auto place = places.begin();; ++place) {
        try {
            return host.make_unique_directory(
                fmt::format("{}{}{}-{}", *place, stem, host.process_id(), number));
        } catch (const error& failure) {
            if (place + 1 != places.end()) continue;
            throw error(failure.code(), fmt::format("{}; {} chooses the place", failure.what(),
                                                    loop.settings().runtime_dir.variable()));
        }
    }
}

}  // namespace

session session::create(io::loop& loop, int daemon_number, bytes_view secret_material) {
    io::host& host = loop.backend().host();
    session made{make_directory(loop, daemon_number), host.process_id(), daemon_number};
    std::array<std::byte, secret::size> material;
    loop.backend().randomize(material);
    try {
        host.write_file(made.directory + "/secret",
                        secret_material.empty() ? bytes_view(material) : secret_material);
    } catch (const error&) {
        host.remove(made.directory);
        throw;
    }
    ::sodium_memzero(material.data(), material.size());
    return made;
}

session session::at(std::string directory) {
    const auto parts =
        detail::split(std::string_view(directory).substr(directory.rfind('/') + 1), '-');
    const auto number_at = [&](std::size_t index) {
        return index + 1 < parts.size() ? detail::parse_number<int>(parts[index]).value_or(0) : 0;
    };
    const int owner = number_at(1);
    const int daemon_number = number_at(2);
    return {std::move(directory), owner, daemon_number};
}

std::optional<std::pair<session, job_id>> session::enclosing(io::loop& loop) {
    const auto place = placement::from_environment(loop.backend().environment());
    if (place.session.empty()) return std::nullopt;
    return std::pair(at(place.session), place.self.job);
}

std::vector<session> session::list(io::loop& loop) {
    io::host& host = loop.backend().host();
    std::vector<session> living;
    for (const std::string& place : runtime_directories(loop)) {
        for (std::string& path : host.private_directories(place + std::string(stem))) {
            session found = at(std::move(path));
            if (found.daemon_number == 0 && found.process_id > 0 &&
                host.process_exists(found.process_id))
                living.push_back(std::move(found));
        }
    }
    std::ranges::sort(living, {}, &session::process_id);
    return living;
}

contact session::daemon() const {
    return {daemon_name(daemon_number), {io::unix_address(directory + "/socket")}};
}

buffer session::read_secret_material(io::loop& loop) const {
    return loop.backend().host().read_file(directory + "/secret", secret::size);
}

secret session::read_secret(io::loop& loop) const {
    buffer material = read_secret_material(loop);
    const secret key(material.bytes());
    ::sodium_memzero(material.data(), material.size());
    return key;
}

}  // namespace sideband::launch
