#include "keeper_pool.hpp"

#include <algorithm>
#include <optional>

#include <sideband/core/combine.hpp>
#include <sideband/core/condition.hpp>
#include <sideband/core/scope.hpp>

namespace sideband::io {
namespace {

/// A keeper costs about as much as starting three children.
constexpr std::size_t children_worth_a_keeper = 32;

class keeper_pool final : public keeper {
public:
    keeper_pool(loop& on, std::function<std::unique_ptr<keeper>()> add,
                std::function<bool(std::size_t)> may_grow)
        : add_(std::move(add)), may_grow_(std::move(may_grow)), followers_(on, duty::service) {
        grow();
    }

    task<> spawn(child_id child, const child_spec& spec, std::array<int, 3> streams) override {
        try {
            if (least_used().spawned == children_worth_a_keeper && may_grow_(members_.size()))
                grow();
        } catch (const error&) {  // NOLINT(bugprone-empty-catch): those that there are will do.
        }
        member& chosen = least_used();
        ++chosen.spawned;
        return chosen.process->spawn(child, spec, streams);
    }

    // A keeper passes over children that are not its own.

    task<> signal(std::vector<child_id> children, int number) override {
        return tell_all([=](keeper& each) { return each.signal(children, number); });
    }

    task<> release(std::vector<child_id> children) override {
        for (member& each : members_) each.spawned = 0;
        return tell_all([=](keeper& each) { return each.release(children); });
    }

    task<> disown(child_id child) override {
        return tell_all([=](keeper& each) { return each.disown(child); });
    }

    task<std::vector<child_event>> events() override {
        while (events_.empty() && !loss_) co_await heard_.wait();
        if (events_.empty()) throw error(*loss_);
        co_return std::exchange(events_, {});
    }

private:
    struct member {
        std::unique_ptr<keeper> process;
        std::size_t spawned = 0;  ///< Since children were last released.
    };

    member& least_used() { return *std::ranges::min_element(members_, {}, &member::spawned); }

    void grow() { followers_.spawn(follow(*members_.emplace_back(member{add_()}).process)); }

    task<> follow(keeper& one) {
        for (bool goes_on = true; goes_on; heard_.notify_all()) {
            const auto batch = co_await as_result(one.events());
            goes_on = batch.has_value();
            if (goes_on) {
                events_.insert(events_.end(), batch->begin(), batch->end());
            } else {
                loss_ = batch.error();
            }
        }
    }

    task<> tell_all(std::function<task<>(keeper&)> order) {
        std::vector<task<>> orders;
        orders.reserve(members_.size());
        for (const member& each : members_) orders.push_back(order(*each.process));
        co_await shield(when_all(std::move(orders)));
    }

    std::function<std::unique_ptr<keeper>()> add_;
    std::function<bool(std::size_t)> may_grow_;
    std::vector<member> members_;
    std::vector<child_event> events_;
    std::optional<error> loss_;
    condition heard_;
    scope followers_;
};

}  // namespace

std::unique_ptr<keeper> make_keeper_pool(loop& on, std::function<std::unique_ptr<keeper>()> add,
                                         std::function<bool(std::size_t)> may_grow) {
    return std::make_unique<keeper_pool>(on, std::move(add), std::move(may_grow));
}

}  // namespace sideband::io
