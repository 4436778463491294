#include "store.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace sideband::registry {
namespace {

bool holds(const trigger& condition, const entry_set& entries) {
    std::optional<std::int64_t> shared;
    for (const counter& each : condition.counters) {
        const std::optional<entry> found = entries.find(each.container, each.key);
        if (!found || found->value.type() != value::kind::integer) return false;
        const auto number = found->value.as<std::int64_t>();
        if (shared.value_or(number) != number) return false;
        shared = number;
    }
    if (condition.when == trigger::test::equal) return true;
    return condition.when == trigger::test::at_least ? shared >= condition.level
                                                     : shared <= condition.level;
}

query query_for(const counter& watched) {
    return query::exactly(watched.container).keys(watched.key);
}

/// Adds which entry and, in a batch, which operation.
error located(const error& cause, const std::string& segment, const std::vector<operation>& all,
              std::size_t index) {
    const query& target = all[index].target;
    std::string place = all.size() > 1 ? fmt::format("operation {} of the batch, ", index) : "";
    // The names may be what was wrong.
    if (cause.code() != errc::limit_exceeded && target.key_list().size() == 1) {
        place += fmt::format("'{}' of {} ", target.key_list().front(), to_string(target.wanted()));
    }
    return {cause.code(), fmt::format("{}in segment '{}': {}", place, segment, cause.what())};
}

}  // namespace

store::observer::~observer() {
    if (store_ != nullptr) store_->forget(*this);
}

store::~store() {
    for (auto& [called, each] : segments_) {
        for (auto& [id, watching] : each.observers) watching->store_ = nullptr;
    }
}

std::vector<outcome> store::apply(const std::string& segment,
                                  const std::vector<operation>& operations, name who,
                                  bool is_lenient) {
    check_word(segment, "a segment's name");
    check_batch(operations);
    return transact(segment, operations, who, is_lenient, per_request_);
}

void store::erase(const std::string& segment, query unwanted, name who) {
    transact(segment, batch().erase(std::move(unwanted)).operations(), who, false, {});
}

std::vector<outcome> store::transact(const std::string& segment,
                                     const std::vector<operation>& operations, name who,
                                     bool is_lenient, allowance given) {
    segment_state& in = segments_[segment];
    std::vector<outcome> outcomes;
    outcomes.reserve(operations.size());
    try {
        transaction changes(in.entries, totals_, who, given);
        for (const operation& next : operations) {
            outcome done = changes.apply(next);
            if (next.what == operation::kind::swap && done.count == 0 && !is_lenient) {
                throw error(errc::conflict,
                            next.expected ? "it does not hold what was expected" : "it exists");
            }
            outcomes.push_back(std::move(done));
        }
        announce(in, changes.commit());
    } catch (const error& cause) {
        tidy(segment);
        throw located(cause, segment, operations, outcomes.size());
    }
    tidy(segment);
    return outcomes;
}

entry store::publish(const std::string& segment, entry put) {
    segment_state& in = segments_[segment];
    transaction change(in.entries, totals_, put.owner);
    std::optional<entry> present = in.entries.find(put.container, put.key);
    change.put(std::move(put), std::move(present));
    std::vector<event> events = change.commit();
    announce(in, events);
    return std::move(events.front().entry);
}

/// Triggers see only the state after the last change, as anyone else would.
void store::announce(segment_state& in, const std::vector<event>& changes) {
    std::set<id_type> touched;
    const std::uint64_t now = ++announcements_;
    for (const event& change : changes) {
        for (const id_type id : in.interests.interested_in(change.entry)) {
            if (in.triggers_by_id.contains(id)) {
                touched.insert(id);
            } else {
                observer& told = *in.observers.at(id);
                told.on_event(change, std::exchange(told.last_announcement_, now) != now);
            }
        }
    }
    for (const id_type id : touched) evaluate(in, *in.triggers_by_id.at(id));
}

void store::evaluate(segment_state& in, trigger_state& state) const {
    const bool held = std::exchange(state.holds, holds(*state.condition, in.entries));
    if (held || !state.holds || (state.fired != 0 && !state.condition->repeats)) return;
    ++state.fired;
    tell_listeners(in, state);
}

void store::tell_listeners(segment_state& in, const trigger_state& state) const {
    for (const id_type id : state.listeners) {
        in.observers.at(id)->on_fired(state.fired);
        wake(in, *in.observers.at(id));
    }
}

void store::wake(segment_state& in, observer& sleeper) const {
    const interest& wanted = sleeper.wanted_;
    if (std::exchange(sleeper.is_awake_, true) || !wanted.changes) return;
    in.interests.add(sleeper.id_, *wanted.changes);
    if (!wanted.wants_existing) return;
    try {
        bool is_first = true;
        for (entry& each : in.entries.select(*wanted.changes, per_request_))
            sleeper.on_event({event::kind::existing, std::move(each)},
                             std::exchange(is_first, false));
    } catch (const error& refusal) {
        sleeper.on_refused(refusal);
    }
}

std::vector<entry> store::select(const std::string& segment, const query& wanted) const {
    const auto found = segments_.find(segment);
    return found == segments_.end() ? std::vector<entry>() : found->second.entries.select(wanted);
}

std::vector<tokens> store::list(const std::string& segment, const query& wanted) const {
    check_query(wanted);
    const auto found = segments_.find(segment);
    if (found == segments_.end()) return {};
    return found->second.entries.list(wanted, per_request_);
}

std::vector<std::string> store::segments() const {
    std::vector<std::string> names;
    for (const auto& [called, each] : segments_) {
        if (!each.entries.empty()) names.push_back(called);
    }
    std::ranges::sort(names);
    return names;
}

std::size_t store::observers_of(const std::string& segment) const {
    const auto found = segments_.find(segment);
    return found == segments_.end() ? 0 : found->second.observers.size();
}

void store::observe(observer& added, const std::string& segment, interest wanted) {
    check_word(segment, "a segment's name");
    check_word(wanted.trigger_name.value_or(""), "a trigger's name");
    if (wanted.changes) check_query(*wanted.changes);
    segment_state& in = segments_[segment];
    added.store_ = this;
    added.segment_ = segment;
    added.id_ = ++last_id_;
    added.wanted_ = std::move(wanted);
    in.observers[added.id_] = &added;
    if (added.wanted_.trigger_name) {
        trigger_state& state = in.triggers[*added.wanted_.trigger_name];
        state.listeners.insert(added.id_);
        if (state.fired == 0) return;
        added.on_fired(state.fired);
    }
    wake(in, added);
}

void store::forget(observer& gone) {
    segment_state& in = segments_.at(gone.segment_);
    in.observers.erase(gone.id_);
    in.interests.remove(gone.id_);
    if (gone.wanted_.trigger_name)
        in.triggers.at(*gone.wanted_.trigger_name).listeners.erase(gone.id_);
    tidy(gone.segment_, gone.wanted_.trigger_name);
}

void store::define_trigger(const std::string& segment, const std::string& trigger_name,
                           const trigger& condition, name who) {
    if (trigger_state* const added = install(segment, trigger_name, condition, who))
        evaluate(segments_.at(segment), *added);
}

void store::check_trigger(const std::string& segment, const std::string& trigger_name,
                          const trigger& condition) const {
    check_word(segment, "a segment's name");
    check_word(trigger_name, "a trigger's name");
    if (condition.counters.size() < (condition.when == trigger::test::equal ? 2U : 1U)) {
        throw error(errc::invalid_argument,
                    fmt::format("trigger '{}' has too few counters", trigger_name));
    }
    check_limit(condition.counters.size(), max_trigger_counters, "a trigger", "counters");
    for (const counter& each : condition.counters) check_query(query_for(each));

    const auto in = segments_.find(segment);
    if (in == segments_.end()) return;
    const auto found = in->second.triggers.find(trigger_name);
    if (found == in->second.triggers.end()) return;
    if (const auto& present = found->second.condition; present && present != condition) {
        throw error(errc::conflict, fmt::format("segment '{}' has another trigger named '{}'",
                                                segment, trigger_name));
    }
}

store::trigger_state* store::install(const std::string& segment, const std::string& trigger_name,
                                     const trigger& condition, name who) {
    check_trigger(segment, trigger_name, condition);
    segment_state& in = segments_[segment];
    trigger_state& state = in.triggers[trigger_name];
    if (state.condition) return nullptr;
    state.condition = condition;
    state.definer = who;
    state.id = ++last_id_;
    in.triggers_by_id[state.id] = &state;
    for (const counter& each : condition.counters) in.interests.add(state.id, query_for(each));
    return &state;
}

/// It has no news for a condition that held, and fired, before the snapshot.
void store::restore_trigger(const std::string& segment, const saved_trigger& saved, name writers) {
    trigger_state* const state = install(segment, saved.called, saved.condition, writers);
    if (state == nullptr) return;
    segment_state& in = segments_.at(segment);
    state->fired = saved.fired;
    if (saved.fired == 0) return evaluate(in, *state);
    state->holds = holds(saved.condition, in.entries);
    tell_listeners(in, *state);
}

/// Those who wait for it go on waiting, for the next of that name.
void store::remove_trigger(const std::string& segment, const std::string& trigger_name) {
    segment_state& in = segments_[segment];
    trigger_state& state = in.triggers[trigger_name];
    const bool existed = state.condition.has_value();
    in.interests.remove(state.id);
    in.triggers_by_id.erase(state.id);
    state = {.listeners = std::move(state.listeners)};
    tidy(segment, trigger_name);
    if (!existed)
        throw error(errc::not_found,
                    fmt::format("segment '{}' has no trigger '{}'", segment, trigger_name));
}

void store::drop(const std::string& segment, name who) {
    if (!segments_.contains(segment)) return;
    erase(segment, query(), who);
    const auto dropped = segments_.extract(segment);
    if (!dropped) return;
    for (const auto& [id, each] : dropped.mapped().observers) {
        each->store_ = nullptr;
        each->on_dropped();
    }
}

void store::tidy(const std::string& segment, const std::optional<std::string>& trigger_name) {
    const auto found = segments_.find(segment);
    segment_state& in = found->second;
    if (trigger_name) {
        const trigger_state& state = in.triggers.at(*trigger_name);
        if (!state.condition && state.listeners.empty()) in.triggers.erase(*trigger_name);
    }
    if (in.entries.empty() && in.observers.empty() && in.triggers.empty()) segments_.erase(found);
}

}  // namespace sideband::registry
