#include "router.hpp"

#include <algorithm>
#include <limits>

#include <sideband/core/pack.hpp>

#include "../core/unconfirmed_queue.hpp"

namespace sideband::iof {
namespace {

/// A source adds its chunk and then waits, so a queue can pass this by one chunk for each.
constexpr std::size_t queue_limit = std::size_t{256} << 10U;

std::size_t weight_of(const chunk& each) noexcept {
    constexpr std::size_t bookkeeping = 160;
    return bookkeeping + each.bytes().size();
}

bool overlap(name one, name other) noexcept {
    return (one.job == other.job || one.job == any_job || other.job == any_job) &&
           (one.rank == other.rank || one.rank == any_rank || other.rank == any_rank);
}

}  // namespace

class router::queue final : public tap, public detail::hook<queue> {
public:
    queue(router& owner, selection asked) : wanted(std::move(asked)), owner_(&owner) {}
    ~queue() override {
        if (wanted.is_record && !chunks_.empty() && owner_->record_failures_++ == 0)
            owner_->last_record_failure_ = "their writer has stopped";
        owner_->consumed_.notify_all();
    }

    task<std::vector<chunk>> fetch(std::uint64_t done) override {
        chunks_.confirm(done);
        owner_->consumed_.notify_all();
        while (chunks_.empty() && !is_over_) co_await filled_.wait();
        co_return chunks_.oldest(queue_limit, weight_of, &numbered_chunk::second);
    }

    [[nodiscard]] bool takes(const chunk& sent) const noexcept {
        const bool is_of_interest = sent.stream() == notice_stream
                                        ? wanted.is_record
                                        : wanted.streams.contains(sent.stream());
        return !is_over_ && is_of_interest && overlap(wanted.set, sent.source());
    }

    void add(std::uint64_t serial, const chunk& sent) {
        chunks_.push({serial, sent}, weight_of(sent));
        filled_.notify_all();
    }

    /// It gets nothing more than it has.
    void end() noexcept {
        is_over_ = true;
        filled_.notify_all();
        owner_->consumed_.notify_all();
    }

    [[nodiscard]] bool is_full() const noexcept { return chunks_.backlog() > queue_limit; }

    [[nodiscard]] bool still_has(name set, std::uint64_t through) const noexcept {
        return std::ranges::any_of(chunks_.entries(), [&](const auto& each) {
            return each.item.first <= through && set.contains(each.item.second.source());
        });
    }

    selection wanted;

private:
    router* owner_;
    unconfirmed_queue<numbered_chunk> chunks_;
    bool is_over_ = false;
    condition filled_;
};

bool router::deliver(flow way, const chunk& sent) {
    ++serial_;
    if (way == flow::output) remember(sent);
    bool has_reader = false;
    readers_of(way).for_each([&](queue& each) {
        if (!each.takes(sent)) return;
        has_reader = true;
        each.add(serial_, sent);
        if (sent.is_end() && has_ended(each.wanted)) each.end();
    });
    return has_reader;
}

task<bool> router::emit(flow way, chunk sent) {
    const bool has_reader = deliver(way, sent);
    const auto must_wait = [&] {
        return readers_of(way).any_of(
            [&](queue& each) { return each.is_full() && each.takes(sent); });
    };
    while (!sent.is_end() && must_wait()) co_await consumed_.wait();
    co_return has_reader;
}

task<> router::begin_stream(flow way, name who, stream which) {
    const auto job = ended_streams_.find(who.job);
    if (way == flow::output && job != ended_streams_.end()) job->second.erase({who.rank, which});
    co_return;
}

std::unique_ptr<tap> router::make_tap(const selection& wanted) {
    auto reader = std::make_unique<queue>(*this, wanted);
    if (wanted.flow == flow::output) replay_into(*reader);
    if (!wanted.follows || has_ended(wanted)) reader->end();
    readers_of(wanted.flow).push_back(*reader);
    return reader;
}

task<std::unique_ptr<tap>> router::open(const selection& wanted) { co_return make_tap(wanted); }

bool router::has_ended(const selection& wanted) const {
    if (wanted.set.job >= first_tool_job) return false;
    const auto job = ended_streams_.find(wanted.set.job);
    if (job == ended_streams_.end()) return true;
    return wanted.flow == flow::output &&
           std::ranges::all_of(wanted.streams.members(), [&](stream each) {
               return job->second.contains({wanted.set.rank, each});
           });
}

task<> router::flush(name set) {
    co_await collect_(set);
    co_await await_sinks(set);
}

task<> router::await_sinks(name set) { return await_readers(set, &selection::is_sink); }

task<> router::secure_records(name set) {
    // Its own records have ended with it, and would not hear.
    if (!ended_streams_.contains(set.job))
        throw error(errc::closed, "the job ended before its output files were made durable");
    const std::uint64_t failures_before = record_failures_;
    tell_records(set, {});
    co_await await_readers(any_peer, &selection::is_record);
    if (record_failures_ == failures_before) co_return;
    throw error(std::make_error_code(std::errc::io_error),
                "the job's output files could not be made durable: " + last_record_failure_);
}

task<> router::report_unsynced(std::string cause) {
    ++record_failures_;
    last_record_failure_ = std::move(cause);
    co_return;
}

task<> router::await_readers(name set, bool selection::* kind) {
    const std::uint64_t through = serial_;
    const auto is_behind = [&](queue& each) {
        return each.wanted.*kind && each.still_has(set, through);
    };
    while (readers_of(flow::output).any_of(is_behind)) co_await consumed_.wait();
}

void router::end_job(job_id job) {
    ended_streams_.erase(job);
    for (queues& readers : readers_) {
        readers.for_each([&](queue& each) {
            if (each.wanted.set.job == job) each.end();
        });
    }
}

void router::forget_job(job_id job) {
    std::erase_if(retained_, [&](const auto& each) { return each.first.job == job; });
    marks_.erase(marks_.lower_bound({job, any_rank}),
                 marks_.upper_bound({job, std::numeric_limits<int>::max()}));
}

output_mark router::mark_of(name who) const {
    const auto found = marks_.find(who);
    return found == marks_.end() ? output_mark() : found->second;
}

void router::rewind(name who, output_mark mark, bool had_finished) {
    marks_[who] = mark;
    tell_records(who, {mark, had_finished});
}

void router::tell_records(name of, const record_notice& notice) {
    const chunk sent(of, notice_stream, {}, pack(notice));
    ++serial_;
    readers_of(flow::output).for_each([&](queue& each) {
        if (each.takes(sent)) each.add(serial_, sent);
    });
}

task<> router::retain(name set, std::size_t bytes) {
    retained_[set].limit = bytes;
    retained_[set].trim();
    if (bytes == 0) retained_.erase(set);
    co_return;
}

void router::remember(const chunk& sent) {
    if (sent.is_end()) {
        const auto job = ended_streams_.find(sent.source().job);
        if (job != ended_streams_.end()) job->second.emplace(sent.source().rank, sent.stream());
        return;
    }
    if (sent.stream() == stream::out) marks_[sent.source()].out += sent.bytes().size();
    if (sent.stream() == stream::err) marks_[sent.source()].err += sent.bytes().size();
    for (auto& [set, kept] : retained_) {
        if (!set.contains(sent.source())) continue;
        kept.chunks.emplace_back(serial_, sent);
        kept.bytes += sent.bytes().size();
        kept.trim();
    }
}

/// Leaves the oldest chunk whole even if only its end is wanted; it is cut when it is replayed.
void router::retention::trim() {
    while (!chunks.empty() && bytes - chunks.front().second.bytes().size() >= limit) {
        bytes -= chunks.front().second.bytes().size();
        chunks.pop_front();
    }
}

void router::replay_into(queue& reader) const {
    // Sets may overlap, so each chunk is taken once, as whole as any of them has it.
    std::map<std::uint64_t, chunk> merged;
    for (const auto& [set, kept] : retained_) {
        std::size_t excess = kept.bytes - std::min(kept.bytes, kept.limit);
        for (const auto& [serial, each] : kept.chunks) {
            const bytes_view wanted = each.bytes().subspan(std::exchange(excess, 0));
            if (!reader.takes(each) || wanted.size() <= merged[serial].bytes().size()) continue;
            merged[serial] = wanted.size() == each.bytes().size()
                                 ? each
                                 : chunk(each.source(), each.stream(), each.time(), buffer(wanted));
        }
    }
    for (const auto& [serial, each] : merged) reader.add(serial, each);
}

}  // namespace sideband::iof
