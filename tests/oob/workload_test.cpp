#include "oob/workload.hpp"

#include <algorithm>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include <sideband/core/combine.hpp>
#include <sideband/core/text.hpp>

namespace test {
namespace {

using namespace std::chrono_literals;

sb::io::simulation_options network_for(dice& chance, std::uint64_t seed, bool has_resets,
                                       std::size_t size_bits) {
    sb::io::simulation_options options;
    options.seed = seed;
    options.max_delay = chance.among<sb::duration>({0us, 30us, 300us, 5ms});
    options.short_transfer_chance = chance.among({0.0, 0.3, 0.7});
    options.reset_chance = has_resets ? chance.among({0.0, 0.002, 0.02}) : 0;
    options.socket_buffer_bytes = std::size_t{1} << (size_bits - chance.below(6));
    return options;
}

}  // namespace

workload::workload(std::uint64_t seed, medium on)
    : dice_(seed),
      has_resets_(dice_.one_in(5) && on == medium::simulator),
      is_overseen_(dice_.one_in(3)),
      size_bits_(dice_.among<std::size_t>({12, 17, 22})),
      sends_each_(size_bits_ == 12 ? 40 : 12),
      is_simulated_(on == medium::simulator),
      net_(is_simulated_ ? cluster(network_for(dice_, seed, has_resets_, size_bits_))
                         : cluster(on)),
      members_(2 + dice_.below(4)) {
    const bool has_early_ends = dice_.one_in(3);
    if (is_simulated_ && seed % 4 == 0) net_.settings.transport = sb::transport_choice::encrypted;
    if (is_overseen_) net_.job_size = static_cast<int>(members_.size());
    for (member& each : members_) {
        each.budget = dice_.among({64 * kib, 64 * kib, 512 * kib, 64 * mib});
        net_.settings.receive_budget = each.budget;
        net_.settings.max_connections = dice_.among({1, 1, 2, 3, 512});
        each.end = is_overseen_ ? &net_.add_stranger() : &net_.add();
        if (is_overseen_) registrar_.enrol(*each.end);
        if (has_early_ends && dice_.one_in(2)) {
            each.plan = dice_.among({ending::closes_early, ending::crashes});
        }
    }
    for (const member& from : members_) {
        for (const member& to : members_) {
            for (std::size_t label = 0; label < tags; ++label) {
                streams_.push_back({from.end->id(), to.end->id(), sb::tag(label)});
            }
        }
    }
}

std::uint64_t workload::run() {
    test::run(net_.loop, play());
    require(!is_simulated_ || net_.simulator().open_sockets() == 0,
            "closed endpoints leave no socket open");
    for (stream& each : streams_) audit(each);
    for (std::size_t i = 0; i < streams_.size(); i += tags) {
        audit_across_tags(streams_[i].from, streams_[i].to);
        audit_close(streams_[i].from);
    }
    return digest_ + static_cast<std::uint64_t>(net_.loop.now().time_since_epoch().count());
}

void workload::require(bool holds, std::string_view promise) {
    if (!holds) throw std::logic_error("not so: " + std::string(promise));
}

sb::task<> workload::play() {
    std::vector<sb::task<>> lives;
    lives.reserve(members_.size() + 1);
    for (member& each : members_) lives.push_back(live(each));
    if (has_resets_ && dice_.one_in(2)) lives.push_back(reset_at_random());
    co_await sb::when_all(lives);
}

sb::task<> workload::live(member& self) {
    const sb::name id = self.end->id();
    sb::scope tasks(net_.loop);
    tasks.spawn(work(self));
    if (self.plan != ending::at_leisure) co_await sb::sleep_for(dice_.microseconds(18));
    if (self.plan == ending::closes_early) co_await close(self);
    if (self.plan != ending::crashes) co_await tasks.join();
    if (self.plan == ending::at_leisure) co_await close(self);

    // A crash drops operations where they stand, before their endpoint or after it.
    if (dice_.one_in(2)) tasks.clear();
    net_.crash(*std::exchange(self.end, nullptr));
    tasks.clear();
    self.has_sent_all = true;
    co_await tasks.join();
    if (!is_overseen_) co_return;
    for (const member& other : members_) {
        if (dice_.one_in(2)) co_await sb::sleep_for(dice_.microseconds(10));
        if (other.end != nullptr) other.end->station().notice_departure(id, "has ended");
    }
}

/// Receivers run side by side, each with streams of its own so that it can judge their order.
sb::task<> workload::work(member& self) {
    const reach allowed{.any_source = !dice_.one_in(3), .any_tag = !dice_.one_in(3)};
    std::map<std::pair<int, std::uint32_t>, std::vector<stream*>> shares;
    for (stream& each : streams_) {
        if (each.to != self.end->id()) continue;
        shares[{allowed.any_source ? 0 : each.from.rank, allowed.any_tag ? 0 : each.label.value}]
            .push_back(&each);
    }
    std::vector<sb::task<>> tasks;
    tasks.push_back(send_all(self));
    for (const auto& [key, lines] : shares) tasks.push_back(receiver(self, lines, allowed));
    co_await sb::when_all(tasks);
}

sb::task<> workload::send_all(member& self) {
    co_await sb::when_all(sender(self), sender(self));
    self.has_sent_all = true;
}

sb::task<> workload::close(member& self) {
    const sb::result<> closed = co_await sb::as_result(self.end->close());
    if (closed.code() == sb::errc::cancelled) throw sb::cancellation("closing");
    require(closed || closed.code() == sb::errc::peer_lost, "close fails only for a lost peer");
    require(self.end->unreceived_bytes() == 0, "a closed endpoint holds no messages");
    self.failed_to_deliver = !closed;
}

sb::task<> workload::reset_at_random() {
    co_await sb::sleep_for(dice_.microseconds(18));
    net_.simulator().reset_connections();
}

/// A message that a receive or a peek asked for may pass the budget, but only one of each stream.
void workload::check_budget(const member& self) const {
    std::size_t allowed = self.budget;
    if (self.end->unreceived_bytes() <= allowed) return;
    for (const stream& line : streams_) {
        if (line.to != self.end->id() || line.letters.empty()) continue;
        const auto size = [](const letter& each) { return each.bytes.size(); };
        allowed += sb::oob::cost_of(size(*std::ranges::max_element(line.letters, {}, size)));
    }
    require(self.end->unreceived_bytes() <= allowed, "memory stays within the budget");
}

void workload::audit(stream& line) const {
    auto next = line.letters.begin();
    for (const receipt& got : line.receipts) {
        for (;; ++next) {
            require(next != line.letters.end(), "a message arrives once, unless it is withdrawn");
            if (next->outcome != fate::withdrawn && same(next->bytes, got.bytes)) break;
            require(next->outcome != fate::sent, "messages arrive in order, with no gap");
        }
        next->received = got.when;
        next->by_any_tag = got.by_any_tag;
        ++next;
    }
    const bool may_lose = has_resets_ || member_named(line.from).plan == ending::crashes ||
                          member_named(line.to).plan != ending::at_leisure;
    require(may_lose || line.taken == line.sent, "every message that was sent arrives");
}

void workload::audit_across_tags(sb::name from, sb::name to) {
    std::vector<const letter*> letters;
    for (std::size_t label = 0; label < tags; ++label) {
        for (const letter& each : stream_of(from, to, sb::tag(label)).letters) {
            letters.push_back(&each);
        }
    }
    for (const letter* later : letters) {
        if (!later->by_any_tag) continue;
        for (const letter* earlier : letters) {
            if (earlier->outcome != fate::sent || earlier->ended > later->started) continue;
            require(earlier->received != 0 && earlier->received < later->received,
                    "an any-tag receive sees completed sends in order");
        }
    }
}

void workload::audit_close(sb::name from) const {
    const auto is_left = [](const letter& each) { return each.is_dropped && each.received == 0; };
    const auto has_loss = [&](const stream& line) {
        return line.from == from && (!is_calm(line) || std::ranges::any_of(line.letters, is_left));
    };
    require(!member_named(from).failed_to_deliver || std::ranges::any_of(streams_, has_loss),
            "close reports no loss where there was none");
}

bool workload::is_calm() const {
    return std::ranges::all_of(streams_, [this](const stream& each) { return is_calm(each); });
}

bool workload::is_calm(const stream& line) const {
    return !has_resets_ && member_named(line.from).plan == ending::at_leisure &&
           member_named(line.to).plan == ending::at_leisure;
}

const workload::member& workload::member_named(sb::name id) const {
    return members_.at(static_cast<std::size_t>(id.rank));
}

workload::stream& workload::stream_of(sb::name from, sb::name to, sb::tag label) {
    const auto pair =
        (static_cast<std::size_t>(from.rank) * members_.size()) + static_cast<std::size_t>(to.rank);
    return streams_.at((pair * tags) + label.value);
}

namespace {

std::uint64_t number_from(const char* variable, std::uint64_t otherwise) {
    const char* const text = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
    return sb::detail::parse_number<std::uint64_t>(text != nullptr ? text : "").value_or(otherwise);
}

}  // namespace

// For a longer search, or to repeat one seed: FIRST_SEED=1000 SEEDS=5000 oob_tests [workload]
TEST_CASE("random traffic keeps every promise", "[workload]") {
    const std::uint64_t first = number_from("FIRST_SEED", 1);
    for (std::uint64_t seed = first; seed < first + number_from("SEEDS", 30); ++seed) {
        CAPTURE(seed);
        CHECK_NOTHROW(workload(seed).run());
    }
}

TEST_CASE("random traffic keeps every promise in shared memory", "[shared_workload]") {
    const std::uint64_t first = number_from("FIRST_SEED", 1);
    for (std::uint64_t seed = first; seed < first + number_from("SEEDS", 12); ++seed) {
        CAPTURE(seed);
        CHECK_NOTHROW(workload(seed, medium::shared_memory).run());
    }
}

TEST_CASE("a seed replays exactly") {
    std::uint64_t previous = 0;
    for (std::uint64_t seed = 1; seed <= 3; ++seed) {
        const std::uint64_t digest = workload(seed).run();
        CHECK(workload(seed).run() == digest);
        CHECK(std::exchange(previous, digest) != digest);
    }
}

}  // namespace test
