#include <algorithm>
#include <filesystem>

#include <fmt/format.h>

#include <sideband/cr/sections.hpp>
#include <sideband/cr/store.hpp>
#include <sideband/io/host.hpp>

#include "checked_file.hpp"
#include "layout.hpp"

namespace sideband::cr {
namespace {

std::string absolute_directory(io::loop& loop, const std::string& given) {
    if (given.empty()) throw error(errc::invalid_argument, "the checkpoint directory has no name");
    std::filesystem::path whole;
    if (!given.starts_with('/')) whole = loop.backend().host().current_directory();
    for (const std::filesystem::path& step : std::filesystem::path(given)) {
        if (!step.empty() && step != ".") whole /= step;
    }
    return whole;
}

part all_files(const manifest& snapshot) {
    part files = snapshot.job;
    for (const part& each : snapshot.ranks) files.insert(files.end(), each.begin(), each.end());
    return files;
}

}  // namespace

catalogue::catalogue(io::loop& loop, const std::string& directory)
    : loop_(&loop), directory_(absolute_directory(loop, directory)) {}

std::string catalogue::path_of(snapshot_number number) const {
    return layout::snapshot_path(directory_, number);
}

task<std::vector<snapshot_number>> catalogue::list() const {
    io::errand<std::vector<snapshot_number>> listing(
        *loop_, [&](io::storage& disk, const io::recall& /*unused*/) {
            return layout::list(disk, directory_);
        });
    co_return co_await listing.wait();
}

task<manifest> catalogue::read(snapshot_number number) const {
    io::errand<manifest> reading(*loop_, [&](io::storage& disk, const io::recall& /*unused*/) {
        return layout::read_manifest(disk, directory_, number);
    });
    co_return co_await reading.wait();
}

task<> catalogue::check_sizes(const manifest& snapshot) const {
    io::errand<> checking(*loop_, [&](io::storage& disk, const io::recall& /*unused*/) {
        const std::string path = path_of(snapshot.number);
        for (const stored_file& each : all_files(snapshot)) check_size(disk, path, each);
    });
    co_await checking.wait();
}

task<> catalogue::verify(const manifest& snapshot) const {
    return cr::verify(*loop_, path_of(snapshot.number), all_files(snapshot));
}

task<manifest> catalogue::newest() {
    std::vector<snapshot_number> numbers = co_await list();
    if (numbers.empty()) throw error(errc::not_found, directory_ + " holds no snapshot");
    std::ranges::reverse(numbers);
    std::string reasons;
    for (const snapshot_number number : numbers) {
        try {
            if (!rejected_.contains(number)) {
                manifest found = co_await read(number);
                co_await check_sizes(found);
                co_return found;
            }
        } catch (const error& failure) {
            if (failure.code() != damaged()) throw;
            reject(number, failure.what());
        }
        reasons += fmt::format("{}{}", reasons.empty() ? "" : "; ", rejected_.at(number));
    }
    throw error(damaged(), fmt::format("{} holds no whole snapshot: {}", directory_, reasons));
}

void catalogue::reject(snapshot_number number, std::string reason) {
    rejected_.try_emplace(number, std::move(reason));
}

}  // namespace sideband::cr
