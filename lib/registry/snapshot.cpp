#include <algorithm>

#include "server.hpp"

// The registry's part of a snapshot.

namespace sideband::registry {
namespace {

struct saved_registry {
    std::map<std::string, store::saved_segment> segments;
    std::vector<entry> modex;
};

}  // namespace

std::vector<std::string> store::segments_in_use() const {
    std::vector<std::string> names;
    for (const auto& [called, each] : segments_) {
        if (!each.entries.empty() || !each.triggers_by_id.empty()) names.push_back(called);
    }
    return names;
}

store::saved_segment store::save(const std::string& segment) const {
    saved_segment saved{select(segment, query())};
    for (const auto& [called, each] : segments_.at(segment).triggers) {
        if (each.condition) saved.triggers.push_back({called, *each.condition, each.fired});
    }
    return saved;
}

void store::restore(const std::string& segment, saved_segment saved, name writers) {
    entry_set wanted;
    for (const entry& each : saved.entries) {
        check_query(query::exactly(each.container));
        wanted.assign(each);
        totals_.version = std::max(totals_.version, each.version);
    }
    // First, so that the restoration fires none of them.
    std::set<std::string> outdated;
    const auto& present_triggers = segments_[segment].triggers;
    for (const auto& [called, each] : present_triggers) {
        if (each.condition && writers.contains(each.definer)) outdated.insert(called);
    }
    for (const saved_trigger& each : saved.triggers) {
        const auto found = present_triggers.find(each.called);
        if (found != present_triggers.end() && found->second.condition)
            outdated.insert(each.called);
    }
    for (const std::string& each : outdated) remove_trigger(segment, each);

    segment_state& in = segments_[segment];
    transaction changes(in.entries, totals_, writers);
    for (const entry& each : in.entries.select(query())) {
        if (writers.contains(each.owner) && !wanted.find(each.container, each.key)) {
            changes.apply(
                batch().erase(query::exactly(each.container).keys(each.key)).operations().front());
        }
    }
    for (entry& each : saved.entries) {
        std::optional<entry> present = in.entries.find(each.container, each.key);
        if (!present || present->value != each.value)
            changes.put(std::move(each), std::move(present));
    }
    announce(in, changes.commit());

    for (const saved_trigger& each : saved.triggers) restore_trigger(segment, each, writers);
    tidy(segment);
}

std::vector<std::string> server::segments_for(job_id job) const {
    std::vector<std::string> names = store_.segments_in_use();
    std::erase(names, modex_segment);
    for (const auto& [other, record] : jobs_) {
        if (other != job) std::erase(names, job_segment_name(other));
    }
    return names;
}

buffer server::save(job_id job) const {
    saved_registry saved;
    for (const std::string& each : segments_for(job)) {
        saved.segments[each] = store_.save(each);
        gates_.uncount_waiters(job, each, saved.segments[each].entries);
    }
    saved.modex =
        store_.select(std::string(modex_segment), query::all_of(tokens_of({job, any_rank})));
    std::erase_if(saved.modex, [](const entry& each) {
        return each.key == contact_key || each.key == departure_key;
    });
    return pack(saved);
}

std::map<int, std::vector<modex_put>> server::restore(job_id job, bytes_view saved) {
    auto all = unpack<saved_registry>(saved);
    for (const std::string& each : segments_for(job)) all.segments.try_emplace(each);
    for (auto& [called, each] : all.segments)
        store_.restore(called, std::move(each), {job, any_rank});

    std::map<int, std::vector<modex_put>> restored;
    for (const entry& each : all.modex) {
        const query same = query::exactly(each.container).keys(each.key);
        if (!store_.select(std::string(modex_segment), same).empty()) continue;
        job_of(each.owner)
            ->collectives.modex()
            .record(each.owner.rank, publish(each.owner, each.key, each.value));
        restored[each.owner.rank].push_back({each.key, buffer(each.value.raw())});
    }
    return restored;
}

}  // namespace sideband::registry
