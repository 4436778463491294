#include "entry_set.hpp"

#include <algorithm>

namespace sideband::registry {

std::string spelling_of(const tokens& container) {
    std::string text;
    for (const std::string& word : container.words())
        text.append(std::to_string(word.size())).append(":").append(word);
    return text;
}

std::size_t weight_of(const entry& each) noexcept {
    constexpr std::size_t bookkeeping = 160;
    std::size_t weight = bookkeeping + each.key.size() + each.value.raw().size();
    for (const std::string& word : each.container.words())
        weight += sizeof(std::string) + word.size();
    return weight;
}

std::optional<entry> entry_set::find(const tokens& container, const std::string& key) const {
    const auto holder = containers_.find(spelling_of(container));
    if (holder == containers_.end()) return std::nullopt;
    const auto found = holder->second.records.find(key);
    if (found == holder->second.records.end()) return std::nullopt;
    return entry{container, key, found->second.value, found->second.owner, found->second.version};
}

std::vector<const entry_set::container*> entry_set::containers_for(const query& wanted) const {
    std::vector<const container*> found;
    const auto consider = [&](const container* each) {
        if (wanted.selects(each->id)) found.push_back(each);
    };
    const auto holders_of = [&](const std::string& word) {
        const auto holders = by_token_.find(word);
        return holders == by_token_.end() ? std::size_t{0} : holders->second.size();
    };
    const auto consider_holders = [&](const std::string& word) {
        if (holders_of(word) != 0) std::ranges::for_each(by_token_.at(word), consider);
    };

    const std::vector<std::string>& words = wanted.wanted().words();
    if (wanted.how() == query::match::exactly) {
        const auto only = containers_.find(spelling_of(wanted.wanted()));
        if (only != containers_.end()) found.push_back(&only->second);
    } else if (wanted.how() == query::match::any) {
        std::ranges::for_each(words, consider_holders);
    } else if (!words.empty()) {
        consider_holders(*std::ranges::min_element(words, {}, holders_of));
    } else {
        for (const auto& [spelling, each] : containers_) found.push_back(&each);
    }
    std::ranges::sort(found, {}, &container::id);
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
}

std::vector<entry> entry_set::select(const query& wanted) const {
    std::vector<entry> found;
    for (const container* each : containers_for(wanted)) {
        const auto add = [&](const std::pair<const std::string, record>& item) {
            found.push_back(
                {each->id, item.first, item.second.value, item.second.owner, item.second.version});
        };
        for (const std::string& key : wanted.key_list()) {
            if (const auto item = each->records.find(key); item != each->records.end()) add(*item);
        }
        if (!wanted.key_list().empty()) continue;
        std::ranges::for_each(each->records, add);
        std::ranges::sort(std::span(found).last(each->records.size()), {}, &entry::key);
    }
    return found;
}

std::vector<tokens> entry_set::list(const query& wanted) const {
    std::vector<tokens> found;
    for (const container* each : containers_for(wanted)) {
        const auto is_held = [&](const std::string& key) { return each->records.contains(key); };
        if (wanted.key_list().empty() || std::ranges::any_of(wanted.key_list(), is_held))
            found.push_back(each->id);
    }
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
}

void entry_set::erase(const entry& removed) {
    const auto place = containers_.find(spelling_of(removed.container));
    container& holder = place->second;
    holder.records.erase(removed.key);
    if (!holder.records.empty()) return;
    for (const std::string& word : holder.id.words()) {
        const auto holders = by_token_.find(word);
        holders->second.erase(&holder);
        if (holders->second.empty()) by_token_.erase(holders);
    }
    containers_.erase(place);
}

}  // namespace sideband::registry
