#include "table_shelf.hpp"

#include <fmt/format.h>

#include <sideband/io/host.hpp>

#include "limits.hpp"

namespace sideband::registry {

std::vector<table_reference> references_to(const std::vector<shelved_table>& tables,
                                           std::uint64_t newest_known) {
    std::vector<table_reference> references;
    references.reserve(tables.size());
    for (const shelved_table& each : tables)
        references.push_back(each->id <= newest_known ? table_reference{each->id} : *each);
    return references;
}

shelved_table table_shelf::shelve(std::span<const table::row> rows, std::size_t readers) {
    const buffer block = table::build(rows);
    return shelve({.id = ++last_id_, .bytes = {block.begin(), block.end()}}, readers);
}

shelved_table table_shelf::shelve(table_reference whole, std::size_t readers) {
    // Below this, mapping a file costs a rank more than receiving a copy does.
    constexpr std::size_t worth_sharing = std::size_t{16} << 10U;
    if (whole.bytes.size() < worth_sharing || readers <= 1 || directory_.empty())
        return std::make_shared<const table_reference>(std::move(whole));
    io::host& host = backend_->host();
    shelved_table shelved(
        new table_reference{whole.id, fmt::format("{}/table-{}", directory_, whole.id)},
        [&host](const table_reference* done) {
            host.remove(done->path);
            delete done;
        });
    try {
        host.write_file(shelved->path, whole.bytes);
    } catch (const error&) {
        // With no room or no descriptor for the file, each reader gets a copy after all.
        return std::make_shared<const table_reference>(std::move(whole));
    }
    return shelved;
}

table_reference table_shelf::export_table(const table_reference& shelved) const {
    if (shelved.path.empty()) return shelved;
    const shared_bytes block = backend_->host().map_file(shelved.path);
    return {.id = shelved.id, .bytes = {block.begin(), block.end()}};
}

std::vector<shelved_table> fence_layers::seal(table_shelf& shelf, std::size_t readers) {
    if (!fresh_.empty()) {
        layer newest{.contents = std::exchange(fresh_, {})};
        const auto weigh = [&] {
            newest.weight = 0;
            for (const auto& [place, each] : newest.contents) newest.weight += weight_of(each);
        };
        for (weigh(); !layers_.empty() && layers_.back().weight <= 2 * newest.weight; weigh()) {
            newest.contents.merge(layers_.back().contents);
            layers_.pop_back();
        }
        layers_.push_back(std::move(newest));
    }
    std::vector<shelved_table> all;
    for (layer& each : layers_) {
        if (!each.shelved) {
            std::vector<table::row> rows;
            rows.reserve(each.contents.size());
            for (const auto& [place, put] : each.contents)
                rows.push_back({place.first, put.key, put.value.raw(), put.version});
            each.shelved = shelf.shelve(rows, readers);
        }
        all.push_back(each.shelved);
    }
    return all;
}

}  // namespace sideband::registry
