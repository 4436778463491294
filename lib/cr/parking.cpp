#include "parking.hpp"

#include <algorithm>

namespace sideband::cr {
namespace {

/// A rank that stays blocked this long may need others than it seems to: the wait that it names may
/// be that of a task which always waits.
constexpr int futile_reports = 100;

/// They take about half a second.
constexpr int hopeless_reports = 50;

constexpr int longest_stride_bits = 20;

}  // namespace

bool parking::is_in(int rank, stage sought) const noexcept {
    return rank >= 0 && rank < std::ssize(ranks_) &&
           ranks_[static_cast<std::size_t>(rank)].at == sought;
}

template <class Test>
std::vector<int> parking::select(Test holds) const {
    std::vector<int> found;
    for (std::size_t rank = 0; rank < ranks_.size(); ++rank) {
        if (holds(ranks_[rank])) found.push_back(static_cast<int>(rank));
    }
    return found;
}

std::vector<int> parking::in_stage(stage sought) const {
    return select([=](const record& each) { return each.at == sought; });
}

void parking::move(record& moved, stage to) noexcept {
    const auto count = [this](stage at, int change) {
        if (at == stage::blocked) blocked_ += change;
        if (at == stage::blocked || at == stage::running) unsettled_ += change;
    };
    count(std::exchange(moved.at, to), -1);
    count(to, 1);
}

void parking::on_parked(int rank, const standing& report) {
    record& parked = of(rank);
    move(parked, stage::parked);
    parked.is_stuck = parked.parked_at != 0 && parked.points == report.points;
    parked.parked_at = ++now_;
    if (std::exchange(parked.points, report.points) != report.points) stirred_at_ = now_;
    parked.is_inert = report.is_inert;
    parked.is_asking = report.is_asking;
    parked.forget_waits();
}

void parking::on_finished(int rank) { move(of(rank), stage::finished); }

std::uint64_t parking::fewest_points() {
    std::uint64_t fewest = UINT64_MAX;
    for (const int rank : in_stage(stage::parked)) {
        if (!of(rank).is_stuck) fewest = std::min(fewest, of(rank).points);
    }
    return fewest;
}

std::vector<int> parking::parked_with_at_most(std::uint64_t points) {
    return select(
        [=](const record& each) { return each.at == stage::parked && each.points <= points; });
}

/// It may be many points from what is wanted of it; but one that is behind need only catch up.
parking::release parking::release_for(const record& waiter, int rank, std::uint64_t least_stride) {
    const int doublings = std::clamp(waiter.releases_for_it - 1, 0, longest_stride_bits);
    std::uint64_t stride = std::max(least_stride, std::uint64_t{1} << doublings);
    if (of(rank).points <= waiter.points)
        stride = std::min(stride, waiter.points - of(rank).points + 1);
    move(of(rank), stage::running);
    return {rank, stride};
}

std::vector<parking::release> parking::on_blocked(int rank, const standing& report,
                                                  moment asked_at) {
    record& waiter = of(rank);
    if (waiter.at == stage::finished) return {};
    move(waiter, stage::blocked);
    if (std::exchange(waiter.points, report.points) != report.points) waiter.forget_waits();
    waiter.is_guess = report.is_guess;
    const bool is_as_before = std::exchange(waiter.inert_since, stirred_at_) == stirred_at_;
    waiter.inert_reports = report.is_inert && is_as_before ? waiter.inert_reports + 1 : 0;

    std::vector<int> chosen = report.waits_for;
    const bool is_futile = is_quiet() && ++waiter.reports % futile_reports == 0;
    const bool waits_for_the_stuck = std::ranges::any_of(
        chosen, [this](int other) { return is_in(other, stage::parked) && of(other).is_stuck; });
    if (report.waits_for_anyone || is_futile || (waits_for_the_stuck && is_quiet())) {
        // Those that are not ahead of it, as in a loop that all ranks run in step. Failing that,
        // and once nobody else could help, those furthest behind.
        const std::uint64_t most = std::max(waiter.points, is_quiet() ? fewest_points() : 0);
        std::ranges::copy(parked_with_at_most(most), std::back_inserter(chosen));
    }
    std::vector<release> releases;
    for (const int other : chosen) {
        if (is_in(other, stage::parked) && of(other).parked_at <= asked_at)
            releases.push_back(release_for(waiter, other));
    }
    if (!releases.empty()) ++waiter.releases_for_it;
    return releases;
}

std::optional<std::vector<int>> parking::begin_survey(int rank, const standing& report,
                                                      moment asked_at) {
    if (!report.waits_on_wildcard || survey_ || !is_quiet() || asked_at != now_)
        return std::nullopt;
    survey_ = {rank, now_};
    return in_stage(stage::parked);
}

std::vector<parking::release> parking::end_survey(const std::map<int, std::vector<int>>& senders) {
    const survey ended = std::exchange(survey_, std::nullopt).value();
    if (ended.began_at != now_ || !is_quiet()) return {};
    record& waiter = of(ended.waiter);
    std::vector<release> releases;
    for (const auto& [rank, from] : senders) {
        const auto askers =
            std::ranges::count_if(from, [&](int each) { return is_in(each, stage::blocked); });
        if (askers != 0 && is_in(rank, stage::parked))
            releases.push_back(release_for(waiter, rank, static_cast<std::uint64_t>(askers)));
    }
    if (std::ranges::all_of(releases, [this](release each) { return of(each.rank).is_stuck; })) {
        for (const int rank : parked_with_at_most(fewest_points()))
            releases.push_back(release_for(waiter, rank));
    }
    if (!releases.empty()) ++waiter.releases_for_it;
    return releases;
}

std::vector<int> parking::askers_in_the_way() const {
    const auto may_stir = [this](const record& each) {
        if (each.at == stage::blocked)
            return each.inert_since != stirred_at_ || each.inert_reports < hopeless_reports;
        return each.at == stage::running || (each.at == stage::parked && !each.is_inert);
    };
    if (blocked_ == 0 || !is_quiet() || std::ranges::any_of(ranks_, may_stir)) return {};
    return select([](const record& each) { return each.at == stage::parked && each.is_asking; });
}

std::vector<int> parking::stragglers() const {
    std::vector<int> found = select([](const record& each) {
        return (each.at == stage::running && each.parked_at == 0) ||
               (each.at == stage::blocked && each.is_guess);
    });
    if (found.empty()) found = in_stage(stage::blocked);
    return found.empty() ? released() : found;
}

std::vector<int> parking::released() const {
    return select(
        [](const record& each) { return each.at == stage::running && each.parked_at != 0; });
}

}  // namespace sideband::cr
