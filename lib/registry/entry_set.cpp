#include "entry_set.hpp"

#include <algorithm>

namespace sideband::registry {

std::string spelling_of(const tokens& container) {
    std::string text;
    for (const std::string& word : container.words())
        text.append(std::to_string(word.size())).append(":").append(word);
    return text;
}

std::optional<entry> entry_set::find(const tokens& container, const std::string& key) const {
    const auto holder = containers_.find(spelling_of(container));
    if (holder == containers_.end()) return std::nullopt;
    const auto found = holder->second.records.find(key);
    if (found == holder->second.records.end()) return std::nullopt;
    return entry{container, key, found->second.value, found->second.owner, found->second.version};
}

const entry_set::word_index& entry_set::by_key() const {
    if (by_key_) return *by_key_;
    word_index made;
    for (const auto& [spelling, holder] : containers_) {
        for (const auto& [key, held] : holder.records) made[key].insert(&holder);
    }
    return by_key_.emplace(std::move(made));
}

std::vector<const entry_set::container*> entry_set::containers_for(const query& wanted,
                                                                   quota& looks) const {
    std::vector<const container*> found;
    const auto holders_of = [&](const std::string& word) {
        const auto holders = by_token_.find(word);
        return holders == by_token_.end() ? std::size_t{0} : holders->second.size();
    };
    const auto consider = [&](const word_index& among, const std::string& word) {
        const auto holders = among.find(word);
        if (holders == among.end()) return;
        looks.spend(holders->second.size());
        for (const container* each : holders->second) {
            if (wanted.selects(each->id)) found.push_back(each);
        }
    };

    const std::vector<std::string>& words = wanted.wanted().words();
    if (wanted.how() == query::match::exactly) {
        const auto only = containers_.find(spelling_of(wanted.wanted()));
        if (only != containers_.end()) found.push_back(&only->second);
    } else if (wanted.how() == query::match::any) {
        for (const std::string& word : words) consider(by_token_, word);
    } else if (!words.empty()) {
        consider(by_token_, *std::ranges::min_element(words, {}, holders_of));
    } else if (!wanted.key_list().empty()) {
        for (const std::string& key : wanted.key_list()) consider(by_key(), key);
    } else {
        looks.spend(containers_.size());
        for (const auto& [spelling, each] : containers_) found.push_back(&each);
    }
    std::ranges::sort(found, {}, &container::id);
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
}

/// Goes through the query's keys or the container's, whichever are fewer.
std::vector<const entry_set::keyed_record*> entry_set::records_for(const container& holder,
                                                                   const query& wanted,
                                                                   quota& looks) {
    const std::vector<std::string>& keys = wanted.key_list();
    std::vector<const keyed_record*> found;
    if (!keys.empty() && keys.size() <= holder.records.size()) {
        looks.spend(keys.size());
        for (const std::string& key : keys) {
            const auto item = holder.records.find(key);
            if (item != holder.records.end()) found.push_back(&*item);
        }
        return found;
    }
    looks.spend(holder.records.size());
    for (const keyed_record& item : holder.records) {
        if (keys.empty() || std::ranges::binary_search(keys, item.first)) found.push_back(&item);
    }
    std::ranges::sort(found, {}, &keyed_record::first);
    return found;
}

std::vector<entry> entry_set::select(const query& wanted, quota& looks, quota& bytes) const {
    std::vector<std::pair<const container*, const keyed_record*>> places;
    for (const container* holder : containers_for(wanted, looks)) {
        for (const keyed_record* item : records_for(*holder, wanted, looks)) {
            bytes.spend(weight_of(holder->id, item->first, item->second.value));
            places.emplace_back(holder, item);
        }
    }
    std::vector<entry> found;
    found.reserve(places.size());
    for (const auto& [holder, item] : places) {
        const auto& [key, held] = *item;
        found.push_back({holder->id, key, held.value, held.owner, held.version});
    }
    return found;
}

std::vector<tokens> entry_set::list(const query& wanted, allowance left) const {
    std::vector<const container*> holders = containers_for(wanted, left.looks);
    std::erase_if(holders, [&](const container* each) {
        return !wanted.key_list().empty() && records_for(*each, wanted, left.looks).empty();
    });
    for (const container* each : holders) left.reply.spend(weight_of(each->id));
    std::vector<tokens> found(holders.size());
    std::ranges::transform(holders, found.begin(), &container::id);
    return found;
}

void entry_set::assign(const entry& added) {
    const auto [place, is_new] = containers_.try_emplace(spelling_of(added.container));
    container& holder = place->second;
    if (is_new) {
        holder.id = added.container;
        for (const std::string& word : holder.id.words()) by_token_[word].insert(&holder);
    }
    holder.records[added.key] = {added.value, added.owner, added.version};
    if (by_key_) (*by_key_)[added.key].insert(&holder);
}

void entry_set::erase(const entry& removed) {
    const auto place = containers_.find(spelling_of(removed.container));
    container& holder = place->second;
    holder.records.erase(removed.key);
    if (by_key_) strike(*by_key_, removed.key, holder);
    if (!holder.records.empty()) return;
    for (const std::string& word : holder.id.words()) strike(by_token_, word, holder);
    containers_.erase(place);
}

void entry_set::strike(word_index& from, const std::string& word, const container& holder) {
    const auto holders = from.find(word);
    holders->second.erase(&holder);
    if (holders->second.empty()) from.erase(holders);
}

}  // namespace sideband::registry
