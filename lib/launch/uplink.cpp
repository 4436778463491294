#include "uplink.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sideband/io/timers.hpp>

#include "../oob/switchboard.hpp"
#include "pieces.hpp"

namespace sideband::launch {
namespace {

/// The longest that a report waits here for company.
constexpr duration longest_wait_for_company = std::chrono::milliseconds(5);

/// A kernel takes a while to find that it is not answered, and that time counts as silence too.
constexpr int beats_to_miss_an_answer = 3;

/// A silent head is the end. Any other parent's place may be taken, once its own parent notices.
constexpr int beats_of_patience(name parent) noexcept {
    return tree_rules::beats_per_timeout + (parent == head_name ? -1 : 2);
}

}  // namespace

uplink::uplink(oob::rpc& local, const session& own, const bootstrap& orders)
    : local_(&local),
      first_parent_(orders.parent),
      parent_(orders.parent.who),
      below_(loop(), own, orders.rules, *this),
      exchange_(orders.number),
      tasks_(loop()) {
    oob::rpc& links = below_.links();
    links.carrier().set_contact(orders.parent);
    serve_in_pieces<descent>(links, [this](name from, std::optional<descent> arrived) {
        if (arrived) on_descent(from, std::move(*arrived));
        if (from == parent_) silent_beats_ = 0;
    });
    links.serve<adopt_child>([this](name /*from*/, adopt_child) { silent_beats_ = 0; });
    links.serve<dismiss_child>([this](name /*from*/, dismiss_child order) {
        if (order.with_branch) below_.dismiss();
        end({});
    });
    links.on_departure([this](name gone) {
        if (gone != parent_) return;
        is_silence_expected_ = false;
        if (gone == head_name) end(error(errc::peer_lost, "the launcher has gone"));
    });
    local.use_tunnel([this](name destination, buffer& packed, bool is_awaited) {
        if (destination != head_name) return false;
        const shared_bytes body(std::move(packed));
        held_.add(parcel::holding(body, {exchange_.stamp(body)}));
        if (is_awaited) held_.urge();
        note_held();
        return true;
    });
    io::host& host = loop().backend().host();
    local.notify(head_name,
                 report_ready{links.carrier().contact(), host.cpu_count(), host.host_name()});
}

task<> uplink::run() {
    tasks_.spawn(attach());
    tasks_.spawn(pass_up());
    tasks_.spawn(watch_parent());
    while (!outcome_) co_await ended_.wait();
    tasks_.clear();
    if (!*outcome_) below_.dismiss();
    outcome_->throw_if_failed();
}

void uplink::end(result<> how) {
    if (!outcome_) outcome_.emplace(std::move(how));
    ended_.notify_all();
}

task<> uplink::attach() {
    // Short of the parent's limit, so that the user hears the cause from us.
    const duration limit = below_.rules().start_timeout / 4 * 3;
    const result<> attached =
        co_await as_result(below_.links().call(parent_, attach_child{}, limit));
    if (attached || edition_ != 0) co_return;
    const std::string why =
        attached.code() == errc::timed_out
            ? fmt::format("no answer from {} in {}; is there a firewall?",
                          fmt::join(first_parent_.addresses, ", "), format_duration(limit))
            : attached.error().what();
    end(error(attached.code(), "cannot connect back to the host that started this daemon: " + why));
}

task<> uplink::watch_parent() {
    while (silent_beats_++ < beats_of_patience(parent_)) {
        co_await sleep_for(below_.rules().beat());
        if (is_head_standing_still())
            silent_beats_ = std::min(silent_beats_, beats_to_miss_an_answer);
        send_in_pieces(below_.links(), parent_, ascent{});
        if (is_silence_expected_) silent_beats_ = 0;
    }
    end(error(errc::timed_out, "this host has been cut off from the launcher"));
}

/// A head that is stopped or blocked gives up on nobody, and its kernel still takes our heartbeats.
/// Any other parent that does that is replaced.
bool uplink::is_head_standing_still() {
    return parent_ == head_name &&
           oob::switchboard::of(below_.links().carrier()).is_host_answering(parent_);
}

void uplink::on_descent(name from, descent arrived) {
    if (arrived.arrangement) rearrange(from, *arrived.arrangement);
    if (from != parent_) return;
    is_silence_expected_ = arrived.may_fall_silent;
    for (parcel& each : arrived.parcels) take(std::move(each));
    if (exchange_.owes_receipt()) held_.add(exchange_.receipt());
    note_held();
}

void uplink::rearrange(name from, const layout& wanted) {
    if (wanted.edition <= edition_) return;
    edition_ = wanted.edition;
    parent_ = from;
    below_.arrange(wanted);
    if (std::exchange(moves_, wanted.nodes.at(0).moves) == moves_) return;
    for (parcel& each : exchange_.unconfirmed()) held_.add(std::move(each));
    held_.urge();
}

void uplink::take(parcel arrived) {
    const auto own = std::ranges::find(arrived.labels, local_->carrier().id().rank, &label::daemon);
    const bool is_for_us = own != arrived.labels.end();
    if (is_for_us && exchange_.admit(*own, arrived.body.size()))
        local_->accept(buffer(arrived.body));
    const job_id audience = arrived.audience;
    const bool is_last = arrived.ends_audience;
    const int shares = below_.send(std::move(arrived)) + (is_for_us ? 1 : 0);
    if (audience != 0) held_.expect(audience, shares);
    if (is_last) held_.forget(audience);
}

void uplink::on_ascent(ascent arrived) {
    held_.add(std::move(arrived));
    note_held();
}

void uplink::on_child_lost(int daemon, std::string why) {
    local_->notify(head_name, report_lost{daemon, std::move(why)});
    reach({});
}

void uplink::reach(const milestone& point) {
    held_.reach(point);
    note_held();
}

void uplink::note_held() noexcept {
    if (!held_.is_empty()) filled_.notify_all();
    if (held_.is_due()) due_.notify_all();
}

task<> uplink::pass_up() {
    for (;;) {
        while (held_.is_empty()) co_await filled_.wait();
        if (!held_.is_due())
            static_cast<void>(
                co_await as_result(with_timeout(due_.wait(), longest_wait_for_company)));
        send_in_pieces(below_.links(), parent_, held_.take());
    }
}

}  // namespace sideband::launch
