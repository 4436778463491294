#include <algorithm>
#include <deque>
#include <list>
#include <map>
#include <optional>
#include <vector>

#include <sideband/core/unpack.hpp>
#include <sideband/oob/mailbox.hpp>

#include "support/cluster.hpp"
#include "support/dice.hpp"

namespace test {
namespace {

using sb::oob::channel;

struct filter {
    sb::name from;
    sb::tag_filter label;

    [[nodiscard]] bool accepts(sb::name source, sb::tag_filter tag) const {
        return from.contains(source) && (!label || label == tag);
    }
};

/// The rules of matching, with lists that are searched from the start.
class model {
public:
    struct letter {
        int number = 0;
        sb::name source;
        sb::tag label;
    };

    struct taker {
        int id = 0;
        filter wanted;
        bool persistent = false;
        std::list<letter> taken;
    };

    void arrive(const letter& next) {
        for (taker& each : takers) {
            if (!is_waiting(each) || !each.wanted.accepts(next.source, next.label)) continue;
            each.taken.push_back(next);
            each.taken.sort(is_older);
            return;
        }
        queue.push_back(next);
        queue.sort(is_older);
    }

    void post(int id, filter wanted, bool persistent) {
        taker& added = takers.emplace_back(taker{id, wanted, persistent});
        while (is_waiting(added) && oldest(wanted) != queue.end()) {
            added.taken.splice(added.taken.end(), queue, oldest(wanted));
        }
    }

    void drop(std::list<taker>::iterator dropped) {
        const taker former = std::move(*dropped);
        takers.erase(dropped);
        if (!former.persistent) return;
        for (const letter& each : former.taken) arrive(each);
    }

    std::list<letter>::iterator oldest(filter wanted) {
        return std::ranges::find_if(
            queue, [&](const letter& each) { return wanted.accepts(each.source, each.label); });
    }

    static bool is_waiting(const taker& each) { return each.persistent || each.taken.empty(); }

    std::list<taker> takers;
    std::list<letter> queue;

private:
    static bool is_older(const letter& left, const letter& right) {
        return left.number < right.number;
    }
};

/// Does the same random things to a mailbox and to the model.
class history final : sb::runnable {
public:
    history(sb::scheduler& on, std::uint64_t seed)
        : dice_(seed), tags_(dice_.among<std::size_t>({2, 8, 300})), replies_({}, on, *this) {
        for (const sb::name id : {sb::name{1, 0}, {1, 1}, {2, 0}, {2, 1}}) {
            box_.open_account(senders_.emplace_back(id, replies_));
        }
    }

    /// Spells of mostly arrivals and of mostly receives make each queue deep in turn.
    bool agrees_for(int steps) {
        std::size_t arrivals_in_ten = 0;
        for (int step = 0; step < steps && agrees_; ++step) {
            if (step % 100 == 0) arrivals_in_ten = dice_.among<std::size_t>({1, 4, 9});
            dice_.below(10) < arrivals_in_ten ? arrive(step) : act(step);
        }
        while (agrees_ && !model_.takers.empty()) drop(model_.takers.begin());
        return agrees_;
    }

private:
    void run() noexcept override {}

    void act(int id) {
        const std::size_t choice = dice_.below(20);
        if (choice < 10) return post(id, choice == 0);
        if (choice < 13) return peek();
        if (choice < 14) return cancel_all();
        if (model_.takers.empty()) return;
        const auto chosen =
            std::next(model_.takers.begin(), static_cast<long>(dice_.below(model_.takers.size())));
        chosen->persistent&& choice < 18 ? take_next(*chosen) : drop(chosen);
    }

    filter any_filter() {
        filter made{senders_[dice_.below(senders_.size())].id, sb::tag(dice_.below(tags_))};
        if (dice_.one_in(3)) made.from.job = sb::any_job;
        if (dice_.one_in(3)) made.from.rank = sb::any_rank;
        if (dice_.one_in(4)) made.label = sb::any_tag;
        return made;
    }

    void arrive(int number) {
        // Runs of like messages are indexed in their own way.
        if (dice_.one_in(2)) latest_ = {dice_.below(senders_.size()), sb::tag(dice_.below(tags_))};
        const auto [sender, label] = latest_;
        sb::oob::sender& from = senders_[sender];
        model_.arrive({number, from.id, label});
        box_.on_message(from, make_topic(channel::user, label), sb::pack(number).bytes(), true);
    }

    void post(int id, bool persistent) {
        const filter wanted = any_filter();
        const sb::oob::pattern key(wanted.from, wanted.label);
        model_.post(id, wanted, persistent);
        if (persistent)
            return box_.subscribe(inboxes_.try_emplace(id, channel::user, key).first->second);
        box_.post(receives_.try_emplace(id, channel::user, key).first->second, false);
    }

    void peek() {
        const filter wanted = any_filter();
        const auto expected = model_.oldest(wanted);
        sb::oob::arrival* found = box_.find_whole(channel::user, {wanted.from, wanted.label});
        expect(found != nullptr ? sb::unpack<int>(sb::oob::mailbox::look_at(*found)) : none,
               expected != model_.queue.end() ? expected->number : none);
    }

    void cancel_all() {
        const filter within = any_filter();
        const std::size_t expected = std::erase_if(model_.takers, [&](const model::taker& each) {
            return !each.persistent && each.taken.empty() &&
                   within.accepts(each.wanted.from, each.wanted.label);
        });
        expect(box_.withdraw_all(channel::user, {within.from, within.label}), expected);
    }

    void take_next(model::taker& expected) {
        sb::oob::subscription& stream = inboxes_.at(expected.id);
        sb::oob::receive next(channel::user, stream.key);
        next.through = &stream;
        box_.post(next, false);
        compare(next, expected);
        if (!expected.taken.empty()) expected.taken.pop_front();
    }

    void drop(std::list<model::taker>::iterator dropped) {
        if (!dropped->persistent) compare(receives_.at(dropped->id), *dropped);
        receives_.erase(dropped->id);
        inboxes_.erase(dropped->id);
        model_.drop(dropped);
    }

    void compare(sb::oob::receive& actual, const model::taker& expected) {
        expect(actual.ended() ? sb::unpack<int>(actual.take_message()) : none,
               expected.taken.empty() ? none : expected.taken.front().number);
    }

    void expect(auto actual, auto expected) { agrees_ = agrees_ && actual == expected; }

    static constexpr int none = -1;

    dice dice_;
    std::size_t tags_;
    std::pair<std::size_t, sb::tag> latest_;
    bool agrees_ = true;
    model model_;
    sb::oob::outbox replies_;
    sb::oob::roster roster_{{3, 0}, 0};
    std::deque<sb::oob::sender> senders_;
    sb::oob::mailbox box_{roster_, 256 * mib};
    std::map<int, sb::oob::receive> receives_;
    std::map<int, sb::oob::subscription> inboxes_;
};

}  // namespace

TEST_CASE("the matcher agrees with a naive model on random histories") {
    cluster net(medium::simulator);
    for (std::uint64_t seed = 1; seed <= 60; ++seed) {
        CAPTURE(seed);
        CHECK(history(net.loop, seed).agrees_for(800));
    }
}

// A search of either queue would make this take minutes.
TEST_CASE("deep queues are matched from their far ends") {
    run_on(medium::simulator, [](cluster& net) -> sb::task<> {
        constexpr int depth = 20'000;
        sb::endpoint& a = net.add();
        sb::buffer nothing;
        std::vector<sb::recv_request> posted(depth);
        int matched = 0;
        for (int i = 0; i < depth; ++i) {
            posted[i] = a.post_recv(sb::any_peer, sb::tag{i}, nothing.bytes());
            co_await a.send(a.id(), sb::tag{depth + i}, "");
        }
        for (int i = depth - 1; i >= 0; --i) {
            co_await a.send(a.id(), sb::tag{i}, "");
            if (posted[i].done() && a.try_recv(a.id(), sb::tag{depth + i})) ++matched;
        }
        CHECK(matched == depth);
    });
}

}  // namespace test
