#include "head_client.hpp"

#include <filesystem>

#include <fmt/format.h>

#include <sideband/launch/session.hpp>

namespace sideband::pmi {
namespace {

using launch::head_name;

constexpr std::string_view names_segment = "mpi";
constexpr std::string_view names_container = "names";

error unknown_name(std::string_view key) {
    return {errc::not_found, fmt::format("nothing is published as '{}'", key)};
}

}  // namespace

head_client::head_client(oob::rpc& over) : rpc_(&over) {
    over.serve<close_meeting>([this](name /*head*/, close_meeting outcome) {
        const meeting at = outcome.at;
        outcomes_[at] = std::move(outcome);
        met_.notify_all();
    });
}

registry::client head_client::registry() const noexcept {
    return registry::client({rpc_, head_name});
}

task<job_layout> head_client::layout_of(job_id id) {
    return rpc_->call(head_name, fetch_layout{id});
}

task<std::string> head_client::meet(meeting at, std::string bytes) {
    const join_meeting arrival{std::move(at), std::move(bytes)};
    co_await rpc_->call(head_name, arrival);
    while (!outcomes_.contains(arrival.at)) co_await met_.wait();
    close_meeting outcome = std::move(outcomes_.extract(arrival.at).mapped());
    if (outcome.finished)
        throw error(errc::not_found, fmt::format("job {} has finished", *outcome.finished));
    co_return std::move(outcome.bytes);
}

void head_client::report(name rank, bool has_finalized) {
    rpc_->notify(head_name, report_stage{rank, has_finalized});
}

void head_client::fail(name rank, std::string cause) {
    rpc_->notify(head_name, abort_job{rank, 1, std::move(cause)});
}

task<> head_client::abort(name rank, int code) {
    // An exit status has eight bits, and a failure must not come out as success.
    const int status = code != 0 && (code & 0xff) == 0 ? 1 : code & 0xff;
    const abort_job request{rank, status, fmt::format("called MPI_Abort with code {}", code)};
    return rpc_->call(head_name, request);
}

task<> head_client::publish(std::string key, listing entry) {
    task<bool> putting =
        registry().segment(names_segment).put_if_absent(names_container, key, entry);
    const bool was_free = co_await putting;
    if (!was_free) throw error(errc::conflict, fmt::format("'{}' is published already", key));
}

task<listing> head_client::look_up(std::string key, bool waits) {
    const registry::segment names = registry().segment(names_segment);
    std::optional<registry::value> found;
    if (waits) {
        found = co_await names.wait_for(names_container, key);
    } else {
        found = co_await names.get(names_container, key);
    }
    if (!found) throw unknown_name(key);
    auto entry = found->as<listing>();
    if (entry.is_read_once) co_await unpublish(key);
    co_return entry;
}

task<> head_client::unpublish(std::string key) {
    task<std::uint64_t> erasing = registry()
                                      .segment(names_segment)
                                      .erase(registry::query::exactly(names_container).keys(key));
    const std::uint64_t erased = co_await erasing;
    if (erased == 0) throw unknown_name(key);
}

task<job> head_client::create(name parent, std::vector<program> programs) {
    if (!orders_.contains(parent.job)) throw error(errc::not_found, "its job has finished");
    auto claim = std::make_shared<oob::lease>(rpc_->make_lease(head_name));
    const launch::job_order& model = *orders_.at(parent.job);
    const program& runs = launch::program_of(model.spec, parent.rank);
    for (program& each : programs) {
        each.variables.insert(each.variables.begin(), runs.variables.begin(), runs.variables.end());
        each.directory = (std::filesystem::path(runs.directory) / each.directory).string();
        if (each.directory.size() > 1 && each.directory.ends_with('/')) each.directory.pop_back();
    }
    launch::create_job request{claim->id(), model, parent};
    job_spec& spec = request.order.spec;
    spec.programs = std::move(programs);
    spec.per_host = 0;
    spec.host_of.clear();
    spec.timeout.reset();
    spec.input_rank.reset();
    const launch::job_facts made = co_await rpc_->call(head_name, request);
    co_await rpc_->call(head_name, adopt_job{parent, made.id});
    co_return job(*rpc_, std::move(claim), made.id, made.size);
}

}  // namespace sideband::pmi
