#include <utility>

#include <sideband/oob/pattern_index.hpp>

namespace sideband::oob {

void pattern_index::grow() {
    const std::size_t size = buckets_.empty() ? 64 : 4 * buckets_.size();
    for (index_entry* chain : std::exchange(buckets_, std::vector<index_entry*>(size))) {
        while (index_entry* moved = chain) {
            chain = std::exchange(moved->next_key, bucket(moved->key));
            bucket(moved->key) = moved;
        }
    }
}

}  // namespace sideband::oob
