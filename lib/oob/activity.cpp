#include <algorithm>

#include <sideband/oob/activity.hpp>

namespace sideband::oob {
namespace {

void count(std::vector<traffic>& rows, name peer, tag_filter label, std::size_t bytes) {
    const auto is_it = [&](const traffic& each) { return each.peer == peer && each.tag == label; };
    auto row = std::ranges::find_if(rows, is_it);
    if (row == rows.end() && rows.size() >= max_traffic_rows) {
        peer = any_peer;
        label = any_tag;
        row = std::ranges::find_if(rows, is_it);
    }
    if (row == rows.end()) row = rows.insert(row, {peer, label});
    ++row->count;
    row->bytes += bytes;
}

}  // namespace

activity survey(endpoint& of) {
    activity found;
    of.station().mailbox().survey(
        [&](const pattern& wanted) {
            const bool is_wild = (wanted.shape & pattern::wild_tag) != 0;
            count(found.receives, wanted.from, is_wild ? any_tag : wanted.label, 0);
        },
        [&](const arrival& each) {
            count(found.unreceived, each.key.from, each.key.label, each.size());
        });
    of.station().for_each_send([&](name to, const outgoing& each) {
        if (channel_of(each.subject()) != channel::user) return;
        count(found.sends, to, tag_of(each.subject()), each.size());
    });
    return found;
}

}  // namespace sideband::oob
