#include <sideband/launcher.hpp>

#include "cr/protocol.hpp"
#include "launch/access.hpp"

namespace sideband {

task<std::optional<cr::snapshot_number>> launcher::enable_checkpoints(const job& of,
                                                                      cr::policy rules) {
    oob::rpc& rpc = access_->rpc();
    const cr::enable_request request{of.id(), std::move(rules),
                                     rpc.carrier().loop().backend().host().current_directory()};
    return rpc.call(launch::head_name, request);
}

task<cr::report> launcher::checkpoint(const job& of, cr::afterwards then,
                                      cr::timing_options timed) {
    return access_->rpc().call(launch::head_name, cr::checkpoint_request{of.id(), then, timed});
}

task<cr::progress> launcher::checkpoint_progress(const job& of) {
    return access_->rpc().call(launch::head_name, cr::progress_request{of.id()});
}

}  // namespace sideband
