// Sideband, through its public interface alone. SENDER and RECEIVER choose the calls to time;
// without them, each pattern uses those that suit it best.
#include <optional>
#include <utility>

#include <sideband/sideband.hpp>

#include "harness.hpp"

namespace {

namespace sb = sideband;

constexpr sb::tag data_tag{0};
constexpr sb::tag barrier_tag{0xffff'ffff};

class contender {
public:
    contender(sb::node& self, bench::trial& trial)
        : self_(self),
          trial_(trial),
          from_(trial.sources.size() == 1 ? self.peer(trial.sources[0]) : sb::any_peer),
          to_receive_(trial.sources.size() * trial.plan.window),
          to_send_(trial.targets.empty() ? 0 : trial.plan.window),
          send_window_(sender_named(trial.plan.sender)),
          receive_window_(receiver_named(trial.plan.receiver)) {
        for (int target : trial.targets) targets_.push_back(self.peer(target));
    }

    sb::task<> run(std::size_t batches) {
        if (trial_.plan.pattern == bench::pattern::barrier) return barriers(batches);
        if (trial_.plan.pattern == bench::pattern::broadcast) return broadcasts(batches);
        if (trial_.plan.pattern == bench::pattern::allgather) return allgathers(batches);
        if (trial_.plan.pattern == bench::pattern::reversed_tags)
            return trial_.rank == 0 ? post_tags(batches) : send_tags_in_reverse(batches);
        if (is_relay(trial_.plan.pattern) && trial_.plan.sender.empty()) return relay(batches);
        if (trial_.plan.pattern == bench::pattern::all_to_all && trial_.plan.sender.empty())
            return post_then_send(batches);
        return exchange_windows(batches);
    }

    /// Uses only the path that is being timed, so that no other is warmed up or waited for.
    sb::task<> barrier() {
        return is_collective(trial_.plan.pattern) ? barriers(1) : meet_by_messages();
    }

private:
    /// Sends or receives this rank's share of one batch.
    using window_step = sb::task<> (contender::*)();
    using inbox = decltype(std::declval<sb::node&>().recv_persistent(sb::name{}, data_tag));

    static window_step sender_named(std::string_view name) {
        if (name == "enqueue" || name.empty()) return &contender::by_enqueue;
        if (name == "send") return &contender::by_send;
        if (name == "post_send") return &contender::by_post_send;
        if (name == "pack") return &contender::by_pack;
        if (name == "gather") return &contender::by_gather;
        throw std::invalid_argument(fmt::format("no such sender: {}", name));
    }

    static window_step receiver_named(std::string_view name) {
        if (name == "recv_into" || name.empty()) return &contender::by_recv_into;
        if (name == "recv") return &contender::by_recv;
        if (name == "post_recv") return &contender::by_post_recv;
        if (name == "recv_persistent") return &contender::by_recv_persistent;
        if (name == "peek") return &contender::by_peek;
        if (name == "wildcards") return &contender::by_wildcards;
        if (name == "unpack") return &contender::by_unpack;
        if (name == "scatter") return &contender::by_scatter;
        if (name == "with_timeout") return &contender::by_with_timeout;
        throw std::invalid_argument(fmt::format("no such receiver: {}", name));
    }

    // Patterns

    /// As a user would write it: exchange_windows would add two tasks to every round trip.
    sb::task<> relay(std::size_t batches) {
        for (std::size_t i = 0; i < batches && !targets_.empty(); ++i) {
            if (trial_.rank == 0) co_await self_.send(targets_[0], data_tag, trial_.compose(0));
            sb::envelope got = co_await self_.recv_into(from_, data_tag, trial_.incoming[0]);
            check(got, 0);
            if (trial_.rank != 0) co_await self_.send(targets_[0], data_tag, trial_.compose(0));
        }
    }

    /// As MPI does it: with its receives posted first, no message needs a place in the queue.
    sb::task<> post_then_send(std::size_t batches) {
        for (std::size_t i = 0; i < batches; ++i) {
            for (std::size_t slot = 0; slot < to_receive_; ++slot) {
                sb::name source = self_.peer(trial_.sources[slot / trial_.plan.window]);
                receives_.push_back(self_.post_recv(source, data_tag, trial_.incoming[slot]));
            }
            co_await by_post_send();
            co_await await_receives();
        }
    }

    sb::task<> exchange_windows(std::size_t batches) {
        bool answers = is_relay(trial_.plan.pattern) && trial_.rank != 0;
        for (std::size_t i = 0; i < batches; ++i) {
            if (!answers) co_await (this->*send_window_)();
            co_await (this->*receive_window_)();
            if (answers) co_await (this->*send_window_)();
        }
        co_await self_.flush();
    }

    sb::task<> post_tags(std::size_t batches) {
        for (std::size_t i = 0; i < batches; ++i) {
            for (std::size_t slot = 0; slot < to_receive_; ++slot)
                receives_.push_back(self_.post_recv(from_, sb::tag{slot}, trial_.incoming[slot]));
            co_await self_.send(from_, data_tag, std::string_view{});
            for (std::size_t slot = to_receive_; slot-- > 0;) {
                sb::envelope got = co_await receives_[slot];
                check(got, slot);
            }
            receives_.clear();
        }
    }

    sb::task<> send_tags_in_reverse(std::size_t batches) {
        for (std::size_t i = 0; i < batches; ++i) {
            co_await self_.recv(targets_[0], data_tag);
            for (std::size_t slot = to_send_; slot-- > 0;)
                co_await self_.enqueue(targets_[0], sb::tag{slot}, trial_.compose(slot));
            co_await self_.flush();
        }
    }

    sb::task<> barriers(std::size_t batches) {
        for (std::size_t i = 0; i < batches; ++i) co_await self_.barrier();
    }

    sb::task<> broadcasts(std::size_t batches) {
        for (std::size_t i = 0; i < batches; ++i) {
            std::span<const std::byte> bytes;
            if (trial_.rank == 0) bytes = trial_.compose(0);
            auto got = co_await self_.broadcast(0, bytes);
            if (trial_.rank != 0) trial_.check(0, got.bytes());
        }
    }

    sb::task<> allgathers(std::size_t batches) {
        for (std::size_t i = 0; i < batches; ++i) {
            auto all = co_await self_.allgather(trial_.compose(0));
            for (int source : trial_.sources) trial_.check(source, all[source]);
        }
    }

    sb::task<> meet_by_messages() {
        if (self_.rank() != 0) {
            co_await self_.send(self_.peer(0), barrier_tag, std::string_view{});
            co_await self_.recv(self_.peer(0), barrier_tag);
            co_return;
        }
        for (int other = 1; other < self_.size(); ++other)
            co_await self_.recv(self_.peer(other), barrier_tag);
        for (int other = 1; other < self_.size(); ++other)
            co_await self_.send(self_.peer(other), barrier_tag, std::string_view{});
    }

    // Senders

    sb::task<> by_enqueue() {
        for (std::size_t slot = 0; slot < to_send_; ++slot) {
            std::span<const std::byte> bytes = trial_.compose(slot);
            for (sb::name to : targets_) co_await self_.enqueue(to, data_tag, bytes);
        }
    }

    sb::task<> by_send() {
        for (std::size_t slot = 0; slot < to_send_; ++slot) {
            std::span<const std::byte> bytes = trial_.compose(slot);
            for (sb::name to : targets_) co_await self_.send(to, data_tag, bytes);
        }
    }

    sb::task<> by_post_send() {
        for (std::size_t slot = 0; slot < to_send_; ++slot) {
            std::span<const std::byte> bytes = trial_.compose(slot);
            for (sb::name to : targets_) sends_.push_back(self_.post_send(to, data_tag, bytes));
        }
        for (sb::send_request& request : sends_) co_await request;
        sends_.clear();
    }

    sb::task<> by_pack() {
        for (std::size_t slot = 0; slot < to_send_; ++slot) {
            std::span<const std::byte> bytes = trial_.compose(slot);
            std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
            for (sb::name to : targets_) co_await self_.enqueue(to, data_tag, sb::pack(text));
        }
    }

    sb::task<> by_gather() {
        for (std::size_t slot = 0; slot < to_send_; ++slot) {
            std::span<const std::byte> bytes = trial_.compose(slot);
            auto halves = sb::gather(bytes.first(half()), bytes.subspan(half()));
            for (sb::name to : targets_) co_await self_.enqueue(to, data_tag, halves);
        }
    }

    // Receivers

    sb::task<> by_recv_into() {
        for (std::size_t slot = 0; slot < to_receive_; ++slot) {
            sb::envelope got = co_await self_.recv_into(from_, data_tag, trial_.incoming[slot]);
            check(got, slot);
        }
    }

    sb::task<> by_recv() {
        for (std::size_t i = 0; i < to_receive_; ++i) {
            sb::message got = co_await self_.recv(from_, data_tag);
            trial_.check(got.source().rank, got.bytes());
        }
    }

    sb::task<> by_post_recv() {
        for (std::size_t slot = 0; slot < to_receive_; ++slot)
            receives_.push_back(self_.post_recv(from_, data_tag, trial_.incoming[slot]));
        return await_receives();
    }

    sb::task<> await_receives() {
        for (std::size_t slot = 0; slot < to_receive_; ++slot) {
            sb::envelope got = co_await receives_[slot];
            check(got, slot);
        }
        receives_.clear();
    }

    sb::task<> by_recv_persistent() {
        if (!inbox_) inbox_.emplace(self_.recv_persistent(from_, data_tag));
        for (std::size_t i = 0; i < to_receive_; ++i) {
            sb::message got = co_await inbox_->next();
            trial_.check(got.source().rank, got.bytes());
        }
    }

    sb::task<> by_peek() {
        for (std::size_t i = 0; i < to_receive_; ++i) {
            auto next = co_await self_.peek(from_, data_tag);
            sb::message got = co_await self_.recv(next.source(), next.tag());
            trial_.check(got.source().rank, got.bytes());
        }
    }

    /// For two ranks only: with more, one that has finished could have its barrier message taken.
    sb::task<> by_wildcards() {
        for (std::size_t slot = 0; slot < to_receive_; ++slot) {
            sb::envelope got =
                co_await self_.recv_into(sb::any_peer, sb::any_tag, trial_.incoming[slot]);
            check(got, slot);
        }
    }

    sb::task<> by_unpack() {
        for (std::size_t i = 0; i < to_receive_; ++i) {
            sb::message got = co_await self_.recv(from_, data_tag);
            auto text = sb::unpack<std::string>(got);
            trial_.check(got.source().rank, std::as_bytes(std::span(text)));
        }
    }

    sb::task<> by_scatter() {
        for (std::size_t slot = 0; slot < to_receive_; ++slot) {
            std::span<std::byte> room = trial_.incoming[slot];
            auto halves = sb::scatter(room.first(half()), room.subspan(half()));
            sb::envelope got = co_await self_.recv_into(from_, data_tag, halves);
            check(got, slot);
        }
    }

    sb::task<> by_with_timeout() {
        for (std::size_t slot = 0; slot < to_receive_; ++slot) {
            sb::envelope got = co_await sb::with_timeout(
                self_.recv_into(from_, data_tag, trial_.incoming[slot]), std::chrono::minutes(1));
            check(got, slot);
        }
    }

    std::size_t half() const { return trial_.plan.size / 2; }

    void check(const sb::envelope& got, std::size_t slot) {
        trial_.check(got.source.rank, trial_.incoming[slot].first(got.size));
    }

    sb::node& self_;
    bench::trial& trial_;
    sb::name from_;
    std::size_t to_receive_;  ///< Messages to receive in a batch.
    std::size_t to_send_;     ///< Messages to compose in a batch.
    window_step send_window_;
    window_step receive_window_;
    std::vector<sb::name> targets_;
    std::vector<sb::send_request> sends_;
    std::vector<sb::recv_request> receives_;
    std::optional<inbox> inbox_;
};

sb::task<int> measure(sb::node& self, bench::options plan) {
    bench::trial trial(plan, self.rank(), self.size());
    contender ours(self, trial);
    // Enough for every link to rank 0 to count as busy, before all but one fall quiet.
    for (int i = 0; i < 50 && plan.pattern == bench::pattern::busy_pair; ++i)
        co_await ours.barrier();
    co_await ours.run(trial.warm_up_batches());
    co_await ours.barrier();
    trial.start_clock();
    co_await ours.run(plan.batches);
    co_await ours.barrier();
    trial.report();
    // As MPI_Finalize does. Otherwise ranks that exit take the cores before the clock is read.
    co_await ours.barrier();
    co_return 0;
}

int run(const bench::options& plan) { return sb::run(measure, plan); }

}  // namespace

int main(int argc, char** argv) { return bench::run_program(argc, argv, run); }
