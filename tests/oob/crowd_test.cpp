#include <deque>
#include <vector>

#include <sideband/oob/decoder.hpp>

#include "support/cluster.hpp"

// One receiver among many senders, with no I/O, so that each case decides where a stream stops.
namespace test {
namespace {

namespace oob = sb::oob;

/// A sender as its receiver sees it.
class feed final : sb::runnable, oob::decoder::listener {
public:
    feed(sb::scheduler& on, oob::mailbox& box, int rank)
        : box_(&box), replies_({1, rank}, on, *this), in_({1, rank}, replies_) {
        box.open_account(in_);
    }
    feed(feed&&) = delete;
    virtual ~feed() { box_->close_account(in_, oob::endpoint_closed()); }

    /// A frame of `length` bytes, of which `start` has come so far.
    void frame(oob::frame_kind kind, sb::tag label, std::size_t length, sb::bytes_view start) {
        std::array<std::byte, oob::frame_header::size> header{};
        oob::frame_header{kind, make_topic(oob::channel::user, label), length}.write(header.data());
        more(header);
        more(start);
    }

    void more(sb::bytes_view bytes) { reader_.decode(bytes, oob::unclaimed::queue); }

    void message(sb::tag label, std::string_view text) {
        frame(oob::frame_kind::message, label, text.size(), sb::to_bytes(text));
    }

    void offer(sb::tag label, std::uint64_t size) {
        std::array<std::byte, 16> values{};
        sb::detail::store_little(sb::detail::store_little(values.data(), size), std::uint64_t{1});
        frame(oob::frame_kind::offer, label, values.size(), values);
    }

    [[nodiscard]] const oob::budget::account& account() const { return in_.account; }

    void chunk(sb::tag label, std::string_view text) {
        frame(oob::frame_kind::chunk, label, text.size(), sb::to_bytes(text));
    }

private:
    void run() noexcept override {}
    void on_greeting(sb::bytes_view /*greeting*/) override {}
    void on_last_frame(oob::frame_kind /*kind*/) override {}

    oob::mailbox* box_;
    oob::outbox replies_;
    oob::sender in_;
    oob::decoder reader_{*box_, in_, *this};
};

struct hub {
    /// Posts a wildcard receive.
    oob::receive& post() {
        oob::receive& wanted =
            receives.emplace_back(oob::channel::user, oob::pattern(sb::any_peer, sb::any_tag));
        box.post(wanted, false);
        return wanted;
    }

    sb::io::loop loop;
    oob::roster peers{{1, 0}, 0};
    oob::mailbox box{peers, mib};
    feed slow{loop, box, 1};
    feed quick{loop, box, 2};
    std::deque<oob::receive> receives;
};

TEST_CASE("a small message that has yet to arrive whole holds up no wildcard receive") {
    for (const bool is_offered : {false, true}) {
        hub at;
        const oob::receive& first = at.post();
        is_offered ? at.slow.offer(one, 4)
                   : at.slow.frame(oob::frame_kind::message, one, 4, sb::to_bytes("sl"));
        at.quick.message(one, "quick");
        CHECK(first.ended());
        CHECK(first.contents.text() == "quick");

        const oob::receive& second = at.post();
        CHECK(!second.ended());
        is_offered ? at.slow.chunk(one, "slow") : at.slow.more(sb::to_bytes("ow"));
        CHECK(second.contents.text() == "slow");
        CHECK(at.box.held_bytes() == 0);
    }
}

TEST_CASE("a small message that was offered is not passed by its sender's next") {
    hub at;
    at.slow.offer(one, 5);
    at.slow.message(two, "second");
    const oob::receive& first = at.post();
    at.slow.chunk(one, "first");
    CHECK(first.contents.text() == "first");
    CHECK(at.post().contents.text() == "second");
}

TEST_CASE("a small message that is withdrawn, or completed after closing, gives its room back") {
    hub at;
    at.slow.offer(one, 4);
    at.quick.offer(one, 5);
    CHECK(at.box.held_bytes() != 0);
    at.slow.frame(oob::frame_kind::abort, one, 0, {});
    at.box.shut(oob::channel::user);
    at.quick.chunk(one, "quick");
    CHECK(at.box.held_bytes() == 0);
}

TEST_CASE("busy senders come to share the budget evenly, whoever was first") {
    constexpr std::size_t limit = 256 * mib;
    oob::budget shared(limit);
    std::vector<oob::budget::account> senders(640);
    for (oob::budget::account& each : senders) {
        shared.open(each);
        shared.widen(each);
    }
    for (int round = 0; round < 20; ++round) {
        for (oob::budget::account& each : senders) {
            shared.spend(each, each.credit);
            shared.widen(each);
            shared.top_up(each);
        }
    }
    std::size_t promised = 0;
    for (const oob::budget::account& each : senders) {
        CHECK(each.credit >= limit / 4 / senders.size());
        promised += each.credit;
    }
    CHECK(promised <= limit / 2);
}

TEST_CASE("senders that were busy in turn, and are now idle, leave room for a large message") {
    oob::budget shared(256 * mib);
    std::vector<oob::budget::account> senders(10'000);
    for (oob::budget::account& each : senders) {
        shared.open(each);
        for (int offers = 0; offers < 8; ++offers) {
            shared.widen(each);
            shared.top_up(each);
        }
    }
    CHECK(shared.admits(make_topic(oob::channel::user, one), oob::cost_of(64 * mib)));
}

TEST_CASE("a sender in a crowd whose credit is too little for its next message gets more") {
    hub at;
    std::deque<feed> crowd;
    for (int rank = 3; rank < 40; ++rank) crowd.emplace_back(at.loop, at.box, rank);
    feed& last = crowd.back();
    // Until its window is as wide as it gets.
    for (int offers = 0; offers < 8; ++offers) {
        last.offer(one, 1);
        last.chunk(one, "x");
    }
    const std::string text(last.account().window / 2, 'x');
    last.message(one, text);
    REQUIRE(last.account().credit < oob::cost_of(text.size()));
    last.offer(one, text.size());
    CHECK(last.account().credit >= oob::cost_of(text.size()));
}

}  // namespace
}  // namespace test
