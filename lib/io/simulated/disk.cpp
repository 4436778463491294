#include "disk.hpp"

#include <cerrno>

#include <sideband/core/error.hpp>
#include <sideband/core/invariant.hpp>
#include <sideband/core/text.hpp>

namespace sideband::io::simulated {
namespace {

std::string last_name_of(const std::string& path) { return path.substr(path.rfind('/') + 1); }

void alter(disk::node& directory, disk::change made) {
    made.apply(directory.entries);
    directory.unsynced.push_back(std::move(made));
}

void lose_some(disk::node& of, chance& random) {
    const std::size_t safe = of.durable_contents.size();
    if (of.contents.starts_with(of.durable_contents)) {
        of.contents.resize(safe + random.below(of.contents.size() - safe + 1));
    } else if (random.happens(0.5)) {
        of.contents = of.durable_contents;
    }
    of.entries = of.durable_entries;
    for (const disk::change& each : of.unsynced) {
        if (random.happens(0.5)) each.apply(of.entries);
    }
    of.sync();
    for (const auto& [entry, below] : of.entries) lose_some(*below, random);
}

}  // namespace

std::string parent_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

void disk::change::apply(listing& to) const {
    to.erase(erased);
    if (target) to[added] = target;
}

void disk::node::sync() {
    durable_contents = contents;
    durable_entries = entries;
    unsynced.clear();
}

disk::node_pointer disk::find(std::string_view path) const {
    std::vector<node_pointer> way{root_};
    for (const std::string_view step : detail::split(path, '/')) {
        if (step == "..") {
            if (way.size() > 1) way.pop_back();
            continue;
        }
        const auto next = way.back()->entries.find(step);
        if (next == way.back()->entries.end()) return nullptr;
        way.push_back(next->second);
    }
    return way.back();
}

disk::node_pointer disk::at(const std::string& path) const {
    node_pointer found = find(path);
    if (!found) throw system_failure(ENOENT, "cannot open " + path);
    return found;
}

disk::node_pointer disk::make(const std::string& path, bool is_directory) {
    if (node_pointer present = find(path)) return present;
    node_pointer made = std::make_shared<node>(node{.is_directory = is_directory});
    alter(*at(parent_of(path)), {.added = last_name_of(path), .target = made});
    return made;
}

void disk::rename(const std::string& from, const std::string& to) {
    detail::invariant(parent_of(from) == parent_of(to), "a rename stays in its directory");
    if (const node_pointer present = find(to); present && !present->entries.empty())
        throw system_failure(ENOTEMPTY, "cannot rename " + from + " to " + to);
    alter(*at(parent_of(from)), {last_name_of(from), last_name_of(to), at(from)});
}

void disk::unlink(const std::string& path) {
    if (find(path)) alter(*at(parent_of(path)), {.erased = last_name_of(path)});
}

void disk::cut_power(chance& random) { lose_some(*root_, random); }

}  // namespace sideband::io::simulated
