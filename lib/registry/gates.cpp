#include "gates.hpp"

#include <algorithm>
#include <unordered_set>

#include <fmt/format.h>

#include <sideband/core/condition.hpp>

namespace sideband::registry {

/// It lasts for as long as anyone waits at it, or its failure is kept.
struct gates::gate final : store::observer {
    gate(gates& at, gate_request request) noexcept : owner(&at), asked(std::move(request)) {}
    ~gate() { owner->awaited_.erase({asked.segment, asked.gate, asked.count}); }

    void on_fired(std::uint64_t /*times*/) override { end({}); }
    void on_dropped() override {
        if (!outcome || has_failed()) end(segment_dropped());
    }

    void end(result<> reached) {
        outcome.emplace(std::move(reached));
        ended.notify_all();
    }

    [[nodiscard]] bool has_failed() const { return outcome && outcome->code() == errc::peer_lost; }

    gates* owner;
    gate_request asked;
    std::unordered_set<name> come;  ///< Living ranks that are known to have been counted in.
    std::map<job_id, std::int64_t> waiting;
    std::optional<result<>> outcome;
    std::int64_t last_living = 0;  ///< Of its turnout, once it has failed.
    condition ended;
};

std::shared_ptr<gates::gate> gates::find_or_add(const gate_request& request) {
    std::weak_ptr<gate>& slot = awaited_[{request.segment, request.gate, request.count}];
    if (std::shared_ptr<gate> known = slot.lock()) return known;
    auto made = std::make_shared<gate>(*this, request);
    slot = made;
    store_->observe(*made, request.segment, {.trigger_name = request.gate});
    return made;
}

task<> gates::pass(name caller, gate_request request) {
    const counter tally = gate_counter(request.gate);
    const trigger opening = trigger::at_least(tally, request.count);
    // In this order, a refusal of either step leaves nothing changed.
    store_->check_trigger(request.segment, request.gate, opening);
    store_->apply(request.segment, batch().add(tally.container, tally.key, 1).operations(), caller);
    store_->define_trigger(request.segment, request.gate, opening, caller);
    forget_failures();
    const std::shared_ptr<gate> at = find_or_add(request);
    if (ranks_.counts(request.segment, caller)) at->come.insert(caller);
    review(at);
    ++at->waiting[caller.job];
    if (!at->outcome) static_cast<void>(co_await as_result(at->ended.wait()));
    --at->waiting[caller.job];
    if (!at->outcome) {
        throw cancellation(
            fmt::format("a wait at gate '{}' in segment '{}'", request.gate, request.segment));
    }
    at->outcome->throw_if_failed();
}

void gates::uncount_waiters(job_id job, const std::string& segment,
                            std::vector<entry>& entries) const {
    const tokens container = gate_counter("").container;
    for (entry& each : entries) {
        if (each.container != container || each.value.type() != value::kind::integer) continue;
        for (auto found = awaited_.lower_bound({segment, each.key, INT64_MIN});
             found != awaited_.end(); ++found) {
            const std::shared_ptr<gate> at = found->second.lock();
            if (at->asked.segment != segment || at->asked.gate != each.key) break;
            const auto count = each.value.as<std::int64_t>();
            if (!at->outcome && count >= at->waiting[job]) each.value = count - at->waiting[job];
        }
    }
}

void gates::on_departure(name rank) {
    forget_failures();
    for (const auto& [id, each] : awaited_) {
        const std::shared_ptr<gate> closed = each.lock();
        closed->come.erase(rank);
        review(closed);
    }
}

/// Those whose gates have opened after all, whose segments have gone, or to which a new job
/// may come.
void gates::forget_failures() {
    std::erase_if(failed_, [this](const std::shared_ptr<gate>& each) {
        const std::int64_t living = ranks_.take(each->asked.segment).living;
        return !each->has_failed() || std::exchange(each->last_living, living) < living;
    });
}

void gates::review(const std::shared_ptr<gate>& closed) {
    if (closed->outcome) return;
    const auto& [segment, called, count] = closed->asked;
    const turnout ranks = ranks_.take(segment);
    if (!ranks.loss) return;
    const counter tally = gate_counter(called);
    std::int64_t arrivals = 0;
    for (const entry& each :
         store_->select(segment, query::exactly(tally.container).keys(called))) {
        if (each.value.type() == value::kind::integer)
            arrivals = std::max(arrivals, each.value.as<std::int64_t>());
    }
    // A rank that is not known to have come is taken to be on its way, which errs towards waiting.
    const std::int64_t on_their_way = ranks.living - std::ssize(closed->come);
    if (count <= arrivals || count - arrivals <= on_their_way) return;
    closed->last_living = ranks.living;
    failed_.push_back(closed);
    closed->end(error(errc::peer_lost,
                      fmt::format("gate '{}' in segment '{}' has {} of {}, and cannot open: {}",
                                  called, segment, arrivals, count, ranks.loss->what()),
                      ranks.loss->peer()));
}

}  // namespace sideband::registry
