#include "coordinator.hpp"

#include <fmt/format.h>

#include "guardian.hpp"

namespace sideband::cr {

coordinator::coordinator(oob::rpc& over, registry::server& shared, finder find)
    : rpc_(&over),
      registry_(&shared),
      find_(std::move(find)),
      tasks_(over.carrier().loop(), duty::service) {
    over.serve<enable_request>(
        [this](name /*client*/, enable_request request) { return enable(std::move(request)); });
    over.serve<checkpoint_request>(
        [this](name /*client*/, checkpoint_request request) { return checkpoint(request); });
    over.serve<enrol_request>(
        [this](name rank, enrol_request request) { return enrol(rank, request); });
    over.serve<severed_notice>([this](name rank, const severed_notice& notice) {
        const auto found = guardians_.find(rank.job);
        if (found != guardians_.end()) found->second->note_severed(rank.rank, notice.rank);
    });
    over.serve<progress_request>([this](name /*client*/, progress_request request) {
        const auto found = guardians_.find(request.job);
        return found == guardians_.end() ? progress() : found->second->progress();
    });
}

coordinator::~coordinator() { rpc_->stop_serving(); }

task<std::optional<snapshot_number>> coordinator::enable(enable_request request) {
    const job_id id = request.job;
    std::unique_ptr<subject> job = find_(id);
    if (job->was_started() || guardians_.contains(id)) {
        throw error(errc::invalid_argument,
                    fmt::format("checkpoints of job {} can be enabled once, before it starts", id));
    }
    const auto made =
        std::make_shared<guardian>(*rpc_, *registry_, std::move(job), std::move(request));
    const std::optional<snapshot_number> source = co_await made->prepare();
    guardians_[id] = made;
    tasks_.spawn(keep(id, made));
    co_return source;
}

task<> coordinator::keep(job_id job, std::shared_ptr<guardian> kept) {
    static_cast<void>(co_await as_result(kept->watch_over()));
    guardians_.erase(job);
}

task<enrolment> coordinator::enrol(name rank, enrol_request request) {
    if (!guardians_.contains(rank.job)) co_return enrolment();
    const std::shared_ptr<guardian> kept = guardians_.at(rank.job);
    co_return co_await kept->enrol(rank.rank, request.process_id);
}

task<report> coordinator::checkpoint(checkpoint_request request) {
    if (!guardians_.contains(request.job)) {
        throw error(errc::not_supported,
                    fmt::format("job {} {}", request.job,
                                find_(request.job)->is_over()
                                    ? "has finished"
                                    : "has no checkpoint directory: give --checkpoint-dir, or "
                                      "SIDEBAND_CHECKPOINT_DIR with no launcher"));
    }
    const std::shared_ptr<guardian> kept = guardians_.at(request.job);
    co_return co_await kept->checkpoint(request);
}

}  // namespace sideband::cr
