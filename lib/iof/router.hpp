#pragma once

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>

#include <sideband/core/condition.hpp>
#include <sideband/core/list.hpp>
#include <sideband/iof/hub.hpp>

#include "marks.hpp"

namespace sideband::iof {

/// The hub itself, at the head. It must outlive its taps.
class router final : public hub {
public:
    /// `collect(set)` brings here what is on its way from other hosts.
    explicit router(std::function<task<>(name)> collect) noexcept : collect_(std::move(collect)) {}
    ~router() override = default;

    task<bool> emit(flow way, chunk sent) override;
    task<> begin_stream(flow way, name who, stream which) override;
    task<std::unique_ptr<tap>> open(const selection& wanted) override;
    task<> retain(name set, std::size_t bytes) override;
    task<> flush(name set) override;
    task<> report_unsynced(std::string cause) override;

    /// As `emit`, but it does not wait for room.
    bool deliver(flow way, const chunk& sent);

    /// Waits for what has been emitted, but not for what sources have yet to read.
    task<> await_sinks(name set);

    /// Readers of one job follow it only between these two calls.
    void begin_job(job_id job) { ended_streams_[job]; }
    void end_job(job_id job);

    /// Lets go of what was retained for the job.
    void forget_job(job_id job);

    /// How much `who` has written so far.
    [[nodiscard]] output_mark mark_of(name who) const;

    /// Counts on from `mark`, and tells those who record `who`'s output to do the same.
    void rewind(name who, output_mark mark, bool had_finished);

    /// Ends once those who record the set's output have made durable all that has been emitted.
    /// Fails if one of them cannot, or gives up first.
    task<> secure_records(name set);

    /// Opens a tap without suspending.
    std::unique_ptr<tap> make_tap(const selection& wanted);

private:
    class queue;

    using numbered_chunk = std::pair<std::uint64_t, chunk>;  ///< With its serial number.

    struct retention {
        std::size_t limit = 0;
        std::size_t bytes = 0;
        std::deque<numbered_chunk> chunks;

        void trim();
    };

    using queues = detail::list<queue, queue>;

    queues& readers_of(flow way) noexcept { return readers_[static_cast<std::size_t>(way)]; }
    void tell_records(name of, const record_notice& notice);
    task<> await_readers(name set, bool selection::* kind);
    void remember(const chunk& sent);
    void replay_into(queue& reader) const;
    [[nodiscard]] bool has_ended(const selection& wanted) const;

    std::function<task<>(name)> collect_;
    std::array<queues, 2> readers_;
    std::map<name, retention> retained_;
    std::map<job_id, std::set<std::pair<int, stream>>> ended_streams_;  ///< Of the living jobs.
    std::map<name, output_mark> marks_;
    std::uint64_t serial_ = 0;
    std::uint64_t record_failures_ = 0;
    std::string last_record_failure_;
    condition consumed_;
};

}  // namespace sideband::iof
