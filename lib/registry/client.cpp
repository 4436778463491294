#include <sideband/registry/client.hpp>

#include "limits.hpp"
#include "protocol.hpp"

// Each call builds its request before it returns, so that the task refers to nothing of the
// caller's.

namespace sideband::registry {
namespace {

template <class Request>
auto send(server_link to, const Request& request) {
    return to.rpc->call(to.server, request);
}

/// Gives `convert` of the reply.
template <class Reply, class Convert>
task<std::invoke_result_t<Convert, Reply>> then(task<Reply> asking, Convert convert) {
    Reply reply = co_await asking;
    co_return convert(std::move(reply));
}

/// Refuses what is too large before it has travelled.
task<std::vector<outcome>> apply_checked(server_link to, apply_request request) {
    check_batch(request.operations.operations());
    co_return co_await send(to, request);
}

template <class Convert>
auto apply_one(server_link to, const std::string& segment, batch& only, Convert convert) {
    return then(apply_checked(to, {segment, std::move(only), true}),
                [convert](std::vector<outcome> all) { return convert(std::move(all.at(0))); });
}

std::optional<value> value_in(outcome done) {
    return done.entries.empty() ? std::nullopt
                                : std::optional(std::move(done.entries.front().value));
}

value new_value(outcome done) { return std::move(done.entries.at(0).value); }

task<watch> open_watch(server_link to, watch_request request) {
    auto claim = std::make_shared<oob::lease>(to.rpc->make_lease(to.server));
    request.lease = claim->id();
    co_await send(to, request);
    co_return watch(to, std::move(claim));
}

}  // namespace

watch::watch(server_link to, std::shared_ptr<oob::lease> claim) noexcept
    : link_(to), claim_(std::move(claim)) {}
watch::watch(watch&& other) noexcept = default;
watch& watch::operator=(watch&& other) noexcept = default;
watch::~watch() = default;

task<event> watch::next() {
    while (given_ == waiting_.size()) {
        const events_request request{claim_->id(), fetched_};
        std::vector<event> fresh = co_await link_.rpc->call(link_.server, request);
        // Another task that shares this watch has been given the same events.
        if (fetched_ != request.known) continue;
        waiting_ = std::move(fresh);
        fetched_ += waiting_.size();
        given_ = 0;
    }
    co_return std::move(waiting_.at(given_++));
}

task<> segment::put(tokens container, std::string_view key, value given) const {
    return apply_one(link_, name_, batch().put(std::move(container), key, std::move(given)),
                     [](const outcome&) {});
}

task<bool> segment::put_if_absent(tokens container, std::string_view key, value given) const {
    return then(compare_and_swap(std::move(container), key, std::nullopt, std::move(given)),
                [](const swap_result& done) { return done.swapped; });
}

task<swap_result> segment::compare_and_swap(tokens container, std::string_view key,
                                            std::optional<value> expected, value given) const {
    return apply_one(
        link_, name_,
        batch().compare_and_swap(std::move(container), key, std::move(expected), std::move(given)),
        [](outcome done) { return swap_result{done.count != 0, value_in(std::move(done))}; });
}

task<value> segment::add(tokens container, std::string_view key, value by) const {
    return apply_one(link_, name_, batch().add(std::move(container), key, std::move(by)),
                     new_value);
}

task<value> segment::subtract(tokens container, std::string_view key, value by) const {
    return apply_one(link_, name_, batch().subtract(std::move(container), key, std::move(by)),
                     new_value);
}

task<value> segment::multiply(tokens container, std::string_view key, value by) const {
    return apply_one(link_, name_, batch().multiply(std::move(container), key, std::move(by)),
                     new_value);
}

task<value> segment::divide(tokens container, std::string_view key, value by) const {
    return apply_one(link_, name_, batch().divide(std::move(container), key, std::move(by)),
                     new_value);
}

task<std::optional<value>> segment::get(tokens container, std::string_view key) const {
    return apply_one(link_, name_, batch().get(query::exactly(std::move(container)).keys(key)),
                     value_in);
}

task<std::vector<entry>> segment::get(query wanted) const {
    return apply_one(link_, name_, batch().get(std::move(wanted)),
                     [](outcome done) { return std::move(done.entries); });
}

task<value> segment::wait_for(tokens container, std::string_view key) const {
    return then(wait_for(query::exactly(std::move(container)).keys(key)),
                [](std::vector<entry> found) { return std::move(found.at(0).value); });
}

task<std::vector<entry>> segment::wait_for(query wanted) const {
    return send(link_, wait_request{name_, std::move(wanted)});
}

task<std::uint64_t> segment::erase(query unwanted) const {
    return apply_one(link_, name_, batch().erase(std::move(unwanted)),
                     [](const outcome& done) { return done.count; });
}

task<std::vector<tokens>> segment::list(query wanted) const {
    return send(link_, list_request{name_, std::move(wanted)});
}

task<std::vector<outcome>> segment::apply(const batch& operations) const {
    return apply_checked(link_, {name_, operations});
}

task<watch> segment::watch(query wanted, from start) const {
    return open_watch(link_, {0, name_, std::move(wanted), start == from::existing});
}

task<watch> segment::watch_after(std::string_view trigger_name, query wanted) const {
    return open_watch(link_, {0, name_, std::move(wanted), true, std::string(trigger_name)});
}

task<> segment::define_trigger(std::string_view trigger_name, trigger condition) const {
    return send(link_, define_request{name_, std::string(trigger_name), std::move(condition)});
}

task<> segment::remove_trigger(std::string_view trigger_name) const {
    return send(link_, define_request{name_, std::string(trigger_name)});
}

task<std::uint64_t> segment::wait_for_trigger(std::string_view trigger_name,
                                              std::uint64_t seen) const {
    return send(link_, fired_request{name_, std::string(trigger_name), seen});
}

task<> segment::pass_gate(std::string_view gate, std::int64_t count) const {
    return send(link_, gate_request{name_, std::string(gate), count});
}

task<> segment::drop() const { return send(link_, drop_request{name_}); }

segment client::job_segment(std::optional<job_id> job) const {
    const job_id chosen = job.value_or(link_.rpc->carrier().id().job);
    if (chosen >= first_tool_job)
        throw error(errc::invalid_argument, "this process is in no job: name one");
    return segment(job_segment_name(chosen));
}

task<std::vector<std::string>> client::segments() const { return send(link_, segments_request{}); }

}  // namespace sideband::registry
