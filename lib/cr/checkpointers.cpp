#include "checkpointers.hpp"

namespace sideband::cr {
namespace {

std::vector<const checkpointer_kind*> all_kinds() {
    std::vector all(state_kinds.begin(), state_kinds.end());
    all.insert(all.end(), image_kinds.begin(), image_kinds.end());
    return all;
}

}  // namespace

const checkpointer_kind& find_checkpointer(std::string_view called) {
    return find_checkpointer(called, all_kinds());
}

}  // namespace sideband::cr
