#include <sideband/cr/client.hpp>

namespace sideband::cr {

task<report> client::checkpoint(afterwards then) {
    return wait_at_point<task<report>>(request(then, true), false);
}

}  // namespace sideband::cr
