#include <algorithm>

#include <fmt/core.h>

#include <sideband/oob/roster.hpp>

#include "../core/checks.hpp"

namespace sideband::oob {

roster::roster(name self, int job_size) noexcept : self_(self), job_size_(job_size) {}

roster::~roster() = default;

bool roster::is_sibling(name peer) const noexcept {
    return peer.job == self_.job && peer.rank < job_size_;
}

void roster::meet(name peer) {
    losses_.erase({peer.job, any_rank});
    if (!is_sibling(peer) && peer.job != runtime_job && !has_gone(peer)) strangers_.insert(peer);
}

void roster::meet_job(job_id job, int size) {
    other_sizes_[job] = size;
    for (int rank = 0; rank < size; ++rank) meet({job, rank});
}

void roster::depart(name peer, const error& cause, bool said_goodbye) {
    if (!losses_.emplace(peer, loss{cause, said_goodbye}).second) return;
    strangers_.erase(peer);
    if (is_sibling(peer)) ++siblings_gone_;
    if (peer.job != runtime_job) {
        departures_.push_back(peer);
        readers_.for_each([&](backlog& each) { each.names.push_back(peer); });
    }
    changed_.notify_all();
}

void roster::report_to(backlog& unread) {
    unread.names.assign(departures_.begin(), departures_.end());
    readers_.push_back(unread);
}

std::vector<name> roster::living_in(job_id job) const {
    std::vector<name> living;
    std::ranges::copy_if(strangers_, std::back_inserter(living),
                         [&](name each) { return each.job == job; });
    for (name each{job, 0}; is_sibling(each); ++each.rank) {
        if (each != self_ && !has_gone(each)) living.push_back(each);
    }
    return living;
}

void roster::depart_job(job_id job, const error& cause) {
    losses_.emplace(name{job, any_rank}, loss{cause});
}

void roster::forget(job_id job) {
    other_sizes_.erase(job);
    std::erase_if(strangers_, [&](name each) { return each.job == job; });
    std::erase_if(losses_, [&](const auto& each) { return each.first.job == job; });
    std::erase_if(departures_, [&](name each) { return each.job == job; });
}

const error* roster::loss_of(name peer) noexcept {
    const auto found = losses_.find(peer);
    if (found == losses_.end()) return nullptr;
    found->second.told = true;
    last_told_ = peer;
    return &found->second.cause;
}

bool roster::said_goodbye(name peer) const noexcept {
    const auto found = losses_.find(peer);
    return found != losses_.end() && found->second.said_goodbye;
}

bool roster::was_told_of(name peer) const noexcept {
    const auto found = losses_.find(peer);
    return found != losses_.end() && found->second.told;
}

std::optional<error> roster::check_name(name peer) const {
    if (!peer.is_single()) return not_one_process(peer);
    int size = peer.job == self_.job ? job_size_ : 0;
    if (const auto other = other_sizes_.find(peer.job); other != other_sizes_.end())
        size = other->second;
    if (size != 0 && peer.rank >= size) return no_such_peer(errc::addressee_unknown, peer, size);
    return std::nullopt;
}

std::optional<error> roster::examine(name from) {
    const auto whole_job = losses_.find({from.job, any_rank});
    if (whole_job != losses_.end() && living_in(from.job).empty()) return whole_job->second.cause;
    if (from.is_single() || from.rank < any_rank) {
        if (const error* cause = loss_of(from)) return *cause;
        return check_name(from);
    }
    // Where nobody has told us who exists, anyone may yet connect.
    if (job_size_ == 0) return std::nullopt;

    const auto matches = [&](name peer) { return from.contains(peer); };
    if (from.job == any_job || from.job == self_.job) {
        const name sibling{self_.job, from.rank};
        const bool alive = from.rank == any_rank
                               ? siblings_gone_ < job_size_ - 1
                               : is_sibling(sibling) && sibling != self_ && !has_gone(sibling);
        if (alive) return std::nullopt;
    }
    if (std::ranges::any_of(strangers_, matches)) return std::nullopt;
    const auto last = std::find_if(departures_.rbegin(), departures_.rend(), matches);
    if (last == departures_.rend()) return std::nullopt;
    return error(errc::peer_lost,
                 fmt::format("every peer that matches {} has gone; the last: {}", from,
                             loss_of(*last)->what()),
                 *last);
}

bool roster::has_gone(name peer) const noexcept { return losses_.contains(peer); }

bool roster::give_out(name gone) {
    return !is_sibling(gone) || !given_out_.try_emplace(gone.rank, false).first->second;
}

std::vector<int> roster::save_given_out() const {
    std::vector<int> ranks;
    ranks.reserve(given_out_.size());
    for (const auto& each : given_out_) ranks.push_back(each.first);
    return ranks;
}

void roster::restore_given_out(std::span<const int> ranks) {
    given_out_.clear();
    for (const int rank : ranks) given_out_[rank] = true;
}

}  // namespace sideband::oob
