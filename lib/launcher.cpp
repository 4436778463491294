#include <sideband/launcher.hpp>

#include "launch/access.hpp"

namespace sideband {

using launch::head_name;

launcher::launcher(std::unique_ptr<launch::access> way) noexcept : access_(std::move(way)) {}
launcher::~launcher() = default;

iof::client& launcher::iof() noexcept { return access_->streams(); }

registry::client launcher::registry() noexcept {
    return registry::client({&access_->rpc(), head_name});
}

task<job> launcher::create(job_spec spec) {
    oob::rpc& rpc = access_->rpc();
    io::backend& backend = rpc.carrier().loop().backend();
    auto claim = std::make_shared<oob::lease>(rpc.make_lease(head_name));
    const launch::create_job request{
        claim->id(), {std::move(spec), backend.environment(), backend.host().current_directory()}};
    const launch::job_facts made = co_await rpc.call(head_name, request);
    access_->on_created(made);
    co_return job(rpc, std::move(claim), made.id, made.size);
}

task<job> launcher::launch(job_spec spec) {
    job made = co_await create(std::move(spec));
    co_await made.start();
    co_return made;
}

task<job> launcher::find(job_id id) {
    oob::rpc& rpc = access_->rpc();
    auto claim = std::make_shared<oob::lease>(rpc.make_lease(head_name));
    const launch::job_facts found = co_await rpc.call(head_name, launch::find_job{claim->id(), id});
    co_return job(rpc, std::move(claim), found.id, found.size);
}

task<std::vector<job_summary>> launcher::jobs() {
    return access_->rpc().call(head_name, launch::list_jobs{});
}

task<std::optional<job_result>> launcher::overlooked_failure() {
    return access_->rpc().call(head_name, launch::fetch_overlooked_failure{});
}

task<std::vector<host_status>> launcher::hosts() {
    return access_->rpc().call(head_name, launch::list_hosts{});
}

task<int> launcher::slots() {
    const auto rows = co_await access_->rpc().call(head_name, launch::list_hosts{true});
    std::vector<host_entry> living;
    for (const host_status& each : rows) {
        if (each.state != host_status::stage::lost) living.push_back(each.host);
    }
    co_return count_slots(living);
}

task<> launcher::suspend() {
    co_await shield(access_->set_silence_expected(true));
    access_->rpc().carrier().loop().backend().host().stop_self();
    co_await shield(access_->set_silence_expected(false));
}

task<> launcher::shutdown() {
    co_await access_->rpc().call(head_name, launch::shut_down{any_job});
    // A head may leave once it has no jobs, and their output has been written by then.
    const result<> flushed = co_await as_result(iof().flush());
    if (flushed.code() != errc::peer_lost) flushed.throw_if_failed();
}

task<> launcher::shutdown(const job& only) {
    return access_->rpc().call(head_name, launch::shut_down{only.id()});
}

}  // namespace sideband
