#include "script.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

namespace simulation {
namespace {

constexpr std::size_t longest_text = std::size_t{1} << 17U;
constexpr std::size_t text_offsets = 65521;

class author {
public:
    author(script& of, test::dice& dice)
        : script_(&of),
          dice_(&dice),
          counts_(of.steps.size()),
          size_bits_(dice.among<std::size_t>({8, 12, 12, 13, 17})),
          point_odds_(dice.among<std::size_t>({1, 1, 2, 5})) {}

    void add_round() {
        static constexpr std::array rounds{
            &author::exchange, &author::exchange, &author::exchange, &author::flood,
            &author::funnel,   &author::naps,     &author::prints,   &author::prints,
            &author::counts,   &author::cards,    &author::meeting,  &author::meeting,
        };
        (this->*rounds.at(dice_->below(rounds.size())))();
    }

    void speech() {
        const int speaker = some_rank();
        for (int line = 0; line < 48; ++line) add(speaker, {.what = print, .size = 32 << 10});
    }

    /// One rank outlasts the others.
    void farewells() {
        const int last = some_rank();
        for (int left = script_->size() - 1; left != 0; --left) add(last, {.what = farewell});
    }

    void add_to_all(const step& next) {
        for (int rank = 0; rank < script_->size(); ++rank) add(rank, next);
    }

private:
    using enum step::kind;

    int some_rank() { return static_cast<int>(dice_->below(counts_.size())); }
    int rank_beside(int rank) {
        return (rank + 1 + static_cast<int>(dice_->below(counts_.size() - 1))) % script_->size();
    }

    /// One of the first `count`, or one that has a standing receive.
    std::size_t some_tag(std::size_t count) {
        if (script_->has_standing_receives && dice_->one_in(2))
            return dice_->among({inbox_tag, posted_tag});
        return dice_->below(count);
    }

    void add(int rank, step next) {
        next.manner = dice_->below(1U << 16U);
        next.has_point = dice_->one_in(point_odds_);
        if (next.what == send)
            script_->largest_message = std::max(script_->largest_message, next.size);
        script_->steps.at(rank).push_back(std::move(next));
    }

    void add_nap(int rank, std::size_t bits) {
        add(rank, {.what = nap, .amount = static_cast<std::int64_t>(dice_->magnitude(bits))});
    }

    void transfer(int from, int to, std::size_t size, std::size_t tag, bool is_named = true) {
        step next{.what = send, .peer = to, .tag = static_cast<std::uint32_t>(tag), .size = size};
        add(from, next);
        next.what = receive;
        next.peer = is_named ? from : sideband::any_rank;
        add(to, next);
    }

    void exchange() {
        for (std::size_t left = 1 + dice_->below(8); left != 0; --left) {
            const int from = some_rank();
            const int to = rank_beside(from);
            const std::size_t size = dice_->magnitude(size_bits_);
            transfer(from, to, size, some_tag(3));
        }
    }

    /// At a receiver that is late, and now and then far beyond its budget.
    void flood() {
        const int from = some_rank();
        const int to = rank_beside(from);
        const auto size = dice_->among<std::size_t>({30, 30, 500, 500, 1500, 7000});
        add(to, {.what = nap, .amount = 5000 * dice_->among({1, 1, 8})});
        for (std::size_t left = 4 + dice_->below(36); left != 0; --left) {
            const std::size_t extra = dice_->below(size / 4);
            transfer(from, to, size + extra, some_tag(2));
        }
    }

    /// A wildcard must not take what a later round sends, so it has a tag of its own.
    void funnel() {
        const int to = some_rank();
        const std::size_t size = dice_->magnitude(size_bits_);
        ++last_tag_;
        // A wildcard notices only the death of the last rank that could send.
        const bool is_named = script_->keeps_going && script_->size() > 2;
        for (std::size_t left = 1 + dice_->below(6); left != 0; --left)
            transfer(rank_beside(to), to, size, last_tag_, is_named);
    }

    void naps() { add_nap(some_rank(), 13); }

    void prints() {
        for (std::size_t left = 1 + dice_->below(5); left != 0; --left) {
            const int rank = some_rank();
            add(rank, {.what = print, .size = dice_->magnitude(12)});
        }
    }

    void counts() {
        const int rank = some_rank();
        for (std::size_t left = 1 + dice_->below(3); left != 0; --left)
            add(rank, {.what = count, .amount = ++counts_.at(rank)});
        const int observer = script_->keeps_going ? rank : some_rank();
        add(observer, {.what = observe, .peer = rank, .amount = counts_.at(rank)});
    }

    void cards() {
        if (cards_ == 0 || dice_->one_in(2)) add_to_all({.what = fence, .amount = ++cards_});
        const int reader = some_rank();
        const int owner = some_rank();
        const auto card = static_cast<std::int64_t>(1 + dice_->below(cards_));
        add(reader, {.what = recall, .peer = owner, .amount = card});
    }

    void meeting() {
        step next{.what = dice_->among({barrier, broadcast, allgather, allgather, gate}),
                  .peer = some_rank(),
                  .size = dice_->magnitude(size_bits_ > 12 ? 15 : 8),
                  .amount = ++meetings_};
        if (next.what == gate && script_->keeps_going) next.what = barrier;
        if (next.what != gate && dice_->one_in(3)) {
            next.members = {next.peer, rank_beside(next.peer)};
            std::ranges::sort(next.members);
            for (const int rank : next.members) add(rank, next);
            return;
        }
        add_to_all(next);
        if (next.what == barrier && script_->takes_checkpoints && dice_->one_in(2))
            add_to_all({.what = checkpoint});
    }

    script* script_;
    test::dice* dice_;
    std::vector<std::int64_t> counts_;
    std::size_t size_bits_;
    std::size_t point_odds_;
    std::size_t last_tag_ = 100;
    std::int64_t cards_ = 0;
    std::int64_t meetings_ = 0;
};

std::string random_letters() {
    test::dice dice(1);
    std::string letters(text_offsets + longest_text, ' ');
    for (char& each : letters) each = static_cast<char>('0' + dice.below(75));
    return letters;
}

}  // namespace

std::string to_string(const step& shown) {
    static constexpr std::array names{
        "send",   "receive", "nap",       "print",     "count", "observe",    "fence",
        "recall", "barrier", "broadcast", "allgather", "gate",  "checkpoint", "farewell",
    };
    return fmt::format("{}{}, peer {}, tag {}, size {}, amount {}, manner {}",
                       shown.has_point ? "point, " : "",
                       names.at(static_cast<std::size_t>(shown.what)), shown.peer, shown.tag,
                       shown.size, shown.amount, shown.manner);
}

script::script(test::dice& dice)
    : steps(dice.among<std::size_t>({2, 2, 3, 3, 3, 4, 5})),
      takes_checkpoints(!dice.one_in(5)),
      keeps_going(dice.one_in(2)),
      is_verbose(dice.one_in(64)),
      has_standing_receives(dice.one_in(2)) {
    author writer(*this, dice);
    for (std::size_t left = 3 + dice.below(12); left != 0; --left) writer.add_round();
    if (is_verbose) writer.speech();
    if (dice.one_in(2)) writer.add_to_all({.what = step::kind::barrier});
    if (dice.one_in(4)) writer.farewells();
}

std::size_t script::total_steps() const noexcept {
    std::size_t total = 0;
    for (const std::vector<step>& each : steps) total += each.size();
    return total;
}

std::string script::output_of(int rank) const {
    std::string whole(greeting);
    const std::vector<step>& own = steps.at(rank);
    for (std::size_t index = 0; index < own.size(); ++index) {
        if (own[index].what == step::kind::print) whole += line_for(rank, index, own[index]);
    }
    return whole;
}

std::string_view text_for(std::size_t size, int first, int second, std::int64_t third) {
    static const std::string letters = random_letters();
    const auto mixed = static_cast<std::size_t>((first * 7919) + (second * 1009) + (third * 13));
    return std::string_view(letters).substr(mixed % text_offsets, size);
}

std::string line_for(int rank, std::size_t index, const step& printing) {
    return std::string(text_for(printing.size, rank, 0, static_cast<std::int64_t>(index))) + '\n';
}

}  // namespace simulation
