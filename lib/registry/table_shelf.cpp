#include "table_shelf.hpp"

#include <fmt/format.h>

#include <sideband/io/host.hpp>

#include "entry_set.hpp"

namespace sideband::registry {

shelved_table table_shelf::shelve(std::span<const table::row> rows, std::size_t readers) {
    // Below this, mapping a file costs a rank more than receiving a copy does.
    constexpr std::size_t worth_sharing = std::size_t{16} << 10U;
    const buffer block = table::build(rows);
    auto made = std::make_unique<table_reference>(table_reference{.id = ++last_id_});
    if (block.size() < worth_sharing || readers == 1 || directory_.empty()) {
        made->bytes.assign(block.begin(), block.end());
        return made;
    }
    made->path = fmt::format("{}/table-{}", directory_, made->id);
    io::host& host = backend_->host();
    shelved_table shelved(made.release(), [&host](const table_reference* done) {
        host.remove(done->path);
        delete done;
    });
    host.write_file(shelved->path, block.bytes());
    return shelved;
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
