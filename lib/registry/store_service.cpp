#include "store_service.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sideband/core/condition.hpp>

#include "../core/unconfirmed_queue.hpp"
#include "protocol.hpp"

namespace sideband::registry {
namespace {

/// How far a watch may fall behind, not counting what existed at its start.
constexpr std::size_t max_backlog = std::size_t{16} << 20U;
constexpr std::size_t full_reply = std::size_t{256} << 10U;

/// A batch counts for no more, so that a few large ones never overrun a watch that keeps up.
constexpr std::size_t most_per_batch = max_backlog / 16;

/// One watch's events, kept until its client has confirmed them.
class event_queue final : public store::observer {
public:
    /// `tools` is null unless its client is one.
    explicit event_queue(tool_watches* tools) noexcept : tools_(tools) {}
    event_queue(event_queue&&) = delete;
    ~event_queue() { catch_up(); }

    task<std::vector<event>> fetch(std::uint64_t known) {
        events_.confirm(known);
        if (events_.empty() && !end_) catch_up();
        while (events_.empty() && !end_) {
            const result<> woken = co_await as_result(changed_.wait());
            if (!woken) throw cancellation("a wait for a watch's next event");
        }
        if (events_.empty()) throw error(*end_);
        const auto weigh = [](const event& each) { return weight_of(each.entry); };
        co_return events_.oldest(full_reply, weigh, &kept_event::change);
    }

private:
    struct kept_event {
        event change;
        std::size_t bytes_before = 0;  ///< Of all earlier changes.
    };

    static std::size_t bytes_of(const event& each) noexcept {
        return each.what == event::kind::existing ? 0 : weight_of(each.entry);
    }

    [[nodiscard]] bool is_too_far_behind() const noexcept {
        return events_.backlog() >= max_backlog ||
               (!events_.empty() &&
                total_bytes_ - events_.entries().front().item.bytes_before >= max_bulk_bytes);
    }

    void fall_behind() {
        if (tools_ != nullptr && events_.empty()) tools_->behind.insert(this);
    }

    void catch_up() noexcept {
        if (tools_ != nullptr && tools_->behind.erase(this) != 0 && tools_->behind.empty())
            tools_->caught_up.notify_all();
    }

    /// A batch is kept whole or not at all.
    void on_event(const event& change, bool is_first) override {
        if (is_first && is_too_far_behind()) {
            on_refused(
                {errc::overrun, "the watch fell too far behind: open another, from::existing"});
        }
        if (end_) return;
        fall_behind();
        if (is_first) batch_charge_ = 0;
        const std::size_t charge = std::min(bytes_of(change), most_per_batch - batch_charge_);
        batch_charge_ += charge;
        events_.push({change, total_bytes_}, charge);
        total_bytes_ += bytes_of(change);
        changed_.notify_all();
    }

    void on_dropped() override { on_refused(segment_dropped()); }

    void on_refused(const error& cause) override {
        fall_behind();
        if (!end_) end_ = cause;
        changed_.notify_all();
    }

    tool_watches* tools_;
    unconfirmed_queue<kept_event> events_;
    std::size_t batch_charge_ = 0;  ///< What the latest batch has added to the backlog.
    std::size_t total_bytes_ = 0;
    std::optional<error> end_;
    condition changed_;
};

/// Waits for entries to exist, or for a trigger to fire.
struct waiter final : store::observer {
    /// Keeps what it sees, so that an entry that is erased straight away is not missed.
    void on_event(const event& change, bool /*is_first*/) override {
        if (change.what == event::kind::existing || found.empty()) found.push_back(change.entry);
        changed.notify_all();
    }

    void on_fired(std::uint64_t times) override {
        fired = times;
        changed.notify_all();
    }

    void on_dropped() override { on_refused(segment_dropped()); }

    void on_refused(const error& cause) override {
        end = cause;
        changed.notify_all();
    }

    task<> await_change(std::string what) {
        if (end) throw error(*end);
        const result<> woken = co_await as_result(changed.wait());
        if (!woken) throw cancellation("a wait for " + what);
    }

    std::vector<entry> found;
    std::uint64_t fired = 0;
    std::optional<error> end;
    condition changed;
};

/// A function of its own, since GCC 12 frees the wrong string after a `?:` inside an await.
std::string subject_of(const wait_request& request) {
    const std::vector<std::string>& keys = request.wanted.key_list();
    return fmt::format("{} of {} in segment '{}'",
                       keys.size() == 1 ? fmt::format("'{}'", keys.front()) : "an entry",
                       to_string(request.wanted.wanted()), request.segment);
}

task<std::vector<entry>> wait_for_entries(store& contents, wait_request request) {
    waiter news;
    contents.observe(news, request.segment, {request.wanted, true});
    while (news.found.empty()) co_await news.await_change(subject_of(request));
    // The rest of the batch that woke it belongs in the answer too.
    const batch again = batch().get(request.wanted);
    std::vector<entry> present =
        std::move(contents.apply(request.segment, again.operations(), name()).front().entries);
    co_return present.empty() ? std::move(news.found) : std::move(present);
}

task<std::uint64_t> wait_for_trigger(store& contents, fired_request request) {
    waiter news;
    contents.observe(news, request.segment, {.trigger_name = request.trigger_name});
    while (news.fired <= request.seen) {
        co_await news.await_change(
            fmt::format("trigger '{}' in segment '{}'", request.trigger_name, request.segment));
    }
    co_return news.fired;
}

task<std::vector<event>> fetch_events(std::shared_ptr<event_queue> queue, std::uint64_t known) {
    co_return co_await queue->fetch(known);
}

/// Nothing would ever clear up, or come to, the segment of a job that is not running.
void check_live(const std::string& segment, const job_test& is_running) {
    if (const auto job = job_of_segment(segment); job && !is_running(*job))
        throw segment_ended(segment);
}

}  // namespace

void check_writable(const std::string& segment, const job_test& is_running) {
    if (segment == modex_segment)
        throw error(errc::invalid_argument, fmt::format("segment '{}' is read-only", segment));
    check_live(segment, is_running);
}

void serve_store(oob::rpc& over, store& contents, tool_watches& tools, const job_test& is_running) {
    over.serve<apply_request>([&, is_running](name who, const apply_request& request) {
        const std::vector<operation>& operations = request.operations.operations();
        if (std::ranges::any_of(operations,
                                [](auto& each) { return each.what != operation::kind::get; })) {
            check_writable(request.segment, is_running);
        }
        return contents.apply(request.segment, operations, who, request.is_lenient);
    });
    over.serve<wait_request>([&, is_running](name /*who*/, wait_request request) {
        check_live(request.segment, is_running);
        return wait_for_entries(contents, std::move(request));
    });
    over.serve<list_request>([&](name /*who*/, const list_request& request) {
        return contents.list(request.segment, request.wanted);
    });
    over.serve<segments_request>([&](name /*who*/, segments_request) {
        std::vector<std::string> names = contents.segments();
        std::erase(names, modex_segment);
        return names;
    });
    over.serve<drop_request>([&, is_running](name who, const drop_request& request) {
        check_writable(request.segment, is_running);
        contents.drop(request.segment, who);
    });
    over.serve<watch_request>([&, is_running](name who, const watch_request& request) {
        check_live(request.segment, is_running);
        const bool is_tool = who.job >= first_tool_job && who.job != runtime_job;
        const auto queue = std::make_shared<event_queue>(is_tool ? &tools : nullptr);
        contents.observe(*queue, request.segment,
                         {request.wanted, request.wants_existing, request.trigger_name});
        over.hold(who, request.lease, queue);
    });
    over.serve<events_request>([&](name who, events_request request) {
        return fetch_events(over.held<event_queue>(who, request.lease), request.known);
    });
    over.serve<define_request>([&, is_running](name who, const define_request& request) {
        check_writable(request.segment, is_running);
        if (!request.condition)
            return contents.remove_trigger(request.segment, request.trigger_name);
        contents.define_trigger(request.segment, request.trigger_name, *request.condition, who);
    });
    over.serve<fired_request>([&, is_running](name /*who*/, fired_request request) {
        check_live(request.segment, is_running);
        return wait_for_trigger(contents, std::move(request));
    });
}

}  // namespace sideband::registry
