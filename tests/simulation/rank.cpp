#include "messenger.hpp"
#include "stage.hpp"

namespace simulation {
namespace {

namespace reg = sb::registry;
using namespace std::chrono_literals;

constexpr std::size_t cost_of_a_message = 192;

/// Takes one rank's steps, and checks what each gives.
class actor {
public:
    actor(stage& on, sb::node& self, sb::io::file& output)
        : stage_(&on),
          self_(&self),
          output_(&output),
          shared_(self.registry().job_segment()),
          messages_(on, self),
          observed_(self.size()) {}

    sb::task<> act() {
        self_->cr().protect("next", next_);
        co_await print(std::string(greeting));
        const sb::cr::start how = co_await self_->cr().resume_point();
        ++stage_->run.ranks_resumed;
        if (how == sb::cr::start::restarted && self_->unreceived_bytes() != 0)
            stage_->note(event::restored_backlog);

        for (const std::vector<step>& steps = stage_->script.steps.at(rank());
             next_ < steps.size();) {
            if (steps[next_].has_point) co_await self_->cr().quiesce_point();
            check_memory();
            // Only its request tells of a send that reached nobody, and this job has no timeout.
            if (stage_->script.keeps_going) co_await messages_.settle_send();
            self_->loop().log(sb::layer::launch, sb::log_level::info, "rank {}, step {}: {}",
                              rank(), next_, steps[next_]);
            if (steps[next_].what == step::kind::checkpoint) {
                ++next_;
                co_await checkpoint();
            } else {
                co_await take(steps[next_]);
                ++next_;
            }
            ++stage_->run.steps_taken;
        }
        co_await messages_.finish();
    }

private:
    [[nodiscard]] int rank() const noexcept { return self_->rank(); }

    sb::task<> take(const step& next) {
        using kind = step::kind;
        switch (next.what) {
        case kind::send: return messages_.send(next);
        case kind::receive: return messages_.receive(next);
        case kind::farewell: return messages_.hear_departure();
        case kind::nap: return nap(next);
        case kind::print: return print(line_for(rank(), next_, next));
        case kind::count: return count(next);
        case kind::observe: return observe(next);
        case kind::recall: return recall(next);
        default: return meet(next);
        }
    }

    /// A checkpoint lets in twice the budget and then what senders have credit for. Beyond that,
    /// each sender may have had one message asked for.
    void check_memory() {
        const script& plan = stage_->script;
        const std::size_t limit = (receive_budget * (stage_->run.may_overdraw ? 3 : 1)) +
                                  (self_->size() * (plan.largest_message + cost_of_a_message));
        const std::size_t held = self_->unreceived_bytes();
        stage_->require(held <= limit, "bounded memory", "rank {} holds {} bytes, and may hold {}",
                        rank(), held, limit);
        if (held > receive_budget / 2) stage_->note(event::full_budget);
    }

    static sb::task<> nap(const step& next) {
        co_await sb::sleep_for(std::chrono::microseconds(next.amount));
    }

    sb::task<> print(std::string line) {
        constexpr std::size_t most_under_way = std::size_t{1} << 20U;
        std::string& printed = stage_->run.printed.at(rank());
        const std::size_t under_way = printed.size() - stage_->run.forwarded.at(rank());
        stage_->require(under_way <= most_under_way, "bounded memory",
                        "rank {} is {} bytes ahead of its reader", rank(), under_way);
        if (under_way > most_under_way / 4) stage_->note(event::held_up_output);
        printed += line;
        co_await output_->write_all(sb::to_bytes(line));
    }

    sb::task<> count(const step& next) {
        const std::string key = std::to_string(rank());
        const reg::value sum = co_await shared_.add(reg::tokens("counts"), key, 1);
        stage_->require(sum.as<std::int64_t>() == next.amount, "requests act once",
                        "rank {} counted to {}, and not {}", rank(), sum.as<std::int64_t>(),
                        next.amount);
        stage_->note(event::registry_change);
    }

    sb::task<> observe(const step& next) {
        if (!watch_) {
            const reg::query counts = reg::query::all_of("counts");
            watch_.emplace(co_await shared_.watch(counts, reg::from::existing));
        }
        const auto once = [&] { return watch_->next(); };
        while (observed_.at(next.peer) < next.amount) {
            sb::task<reg::event> reading =
                next.manner % 2 == 0 ? once()
                                     : impatiently(*stage_, once, event::cancelled_receive);
            const reg::event change = co_await reading;
            const auto value = change.entry.value.as<std::int64_t>();
            const std::int64_t last =
                std::exchange(observed_.at(std::stoi(change.entry.key)), value);
            stage_->require(
                change.what == reg::event::kind::existing ? last == 0 : value == last + 1,
                "watches miss and repeat nothing", "rank {} saw counter {} go from {} to {}",
                rank(), change.entry.key, last, value);
            stage_->note(event::watch_event);
        }
    }

    static std::string_view card_of(int owner, const step& about) {
        return text_for(40, owner, 0, about.amount);
    }

    sb::task<> recall(const step& next) {
        const sb::modex_key key(std::to_string(next.amount));
        const sb::shared_bytes card = co_await self_->modex().get(self_->peer(next.peer), key);
        stage_->require(card.text() == card_of(next.peer, next), "the modex",
                        "rank {} read a wrong card of rank {}", rank(), next.peer);
    }

    sb::task<> meet(const step& next) {
        const sb::group members = next.members.empty() ? sb::group() : sb::group(next.members);
        const auto share_of = [&](int giver) { return text_for(next.size, giver, 1, next.amount); };
        const std::string called = std::to_string(next.amount);
        bool is_right = true;
        if (next.what == step::kind::barrier) {
            co_await self_->barrier(members);
        } else if (next.what == step::kind::gate) {
            co_await pass_gate(called, next.manner % 2 == 0);
        } else if (next.what == step::kind::fence) {
            const sb::modex_key key(called);
            self_->modex().put(key, card_of(rank(), next));
            co_await self_->fence();
            for (int owner = 0; owner < self_->size(); ++owner) {
                const auto card = self_->modex().try_get(self_->peer(owner), key);
                is_right = is_right && card && card->text() == card_of(owner, next);
            }
        } else if (next.what == step::kind::broadcast) {
            const auto got = co_await self_->broadcast(next.peer, share_of(rank()), members);
            is_right = got.text() == share_of(next.peer);
        } else {
            const auto shares = co_await self_->allgather(share_of(rank()), members);
            std::size_t index = 0;
            for (int giver = 0; giver < self_->size(); ++giver) {
                if (members.contains(giver))
                    is_right = is_right && shares.at(index++).text() == share_of(giver);
            }
        }
        stage_->require(is_right, "collectives", "rank {} got wrong bytes at step {}", rank(),
                        next_);
        stage_->note(event::collective);
    }

    sb::task<> pass_gate(std::string called, bool is_point) {
        const reg::tokens visitors("visitors", called);
        co_await shared_.put(visitors, std::to_string(rank()), true);
        const auto passing = [&] { return shared_.pass_gate(called, self_->size()); };
        if (is_point) co_await self_->cr().quiesce_point(passing());
        if (!is_point) co_await passing();
        const std::vector<reg::entry> come = co_await shared_.get(reg::query::exactly(visitors));
        stage_->require(std::ssize(come) == self_->size(), "gates",
                        "rank {} passed gate {} when {} had come", rank(), called, come.size());
    }

    /// It may fail for many a good reason, such as another that is in progress.
    sb::task<> checkpoint() {
        stage_->run.may_overdraw = true;
        const auto taken = co_await sb::as_result(self_->cr().checkpoint());
        if (!taken) co_return;
        stage_->promised = std::max(stage_->promised, taken->snapshot);
        stage_->note(event::shared_checkpoint);
    }

    stage* stage_;
    sb::node* self_;
    sb::io::file* output_;
    reg::segment shared_;
    std::size_t next_ = 0;
    messenger messages_;
    std::vector<std::int64_t> observed_;  ///< By peer.
    std::optional<reg::watch> watch_;
};

/// As `sb::run` does it.
sb::task<int> live(stage& on, simulated::process& own, sb::io::loop& loop) {
    auto output = sb::io::file::borrow(loop.backend(), own.stream(1), sb::io::interest::write);
    const std::unique_ptr<sb::node> self = co_await sb::node::join(loop);
    actor player(on, *self, output);
    int status = 0;
    try {
        co_await player.act();
    } catch (const sb::cr::already_finished&) {
        ++on.run.ranks_resumed;
        on.note(event::finished_rank);
    } catch (const sb::error& failure) {
        loop.backend().write_log(fmt::format("rank {}: {}\n", self->rank(), failure.what()));
        if (failure.code() == sb::errc::peer_lost) on.note(event::lost_peer);
        status = 1;
    }
    const sb::duration limit = status == 0 ? sb::duration::max() : 2s;
    co_await sb::with_timeout(self->leave(status != 0), limit);
    co_return status;
}

}  // namespace

int be_rank(stage& on, simulated::process& self) {
    sb::io::loop loop(self.make_backend());
    return loop.run(live(on, self, loop));
}

}  // namespace simulation
