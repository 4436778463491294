#include "checkpointers.hpp"

#include <sideband/cr/policy.hpp>

namespace sideband::cr {
namespace {

std::vector<const checkpointer_kind*> all_kinds() {
    std::vector all(state_kinds.begin(), state_kinds.end());
    all.insert(all.end(), image_kinds.begin(), image_kinds.end());
    return all;
}

}  // namespace

std::vector<std::string> checkpointer_names() {
    std::vector<std::string> names;
    for (const checkpointer_kind* each : all_kinds()) names.emplace_back(each->name);
    return names;
}

const checkpointer_kind& find_checkpointer(std::string_view called) {
    return find_checkpointer(called, all_kinds());
}

}  // namespace sideband::cr
