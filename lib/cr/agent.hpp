#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include <sideband/core/mutex.hpp>
#include <sideband/cr/client.hpp>
#include <sideband/oob/rpc.hpp>

#include "../oob/drainer.hpp"
#include "../registry/participant.hpp"
#include "checkpointer.hpp"
#include "layer_stack.hpp"
#include "protocol.hpp"

namespace sideband::cr {

/// Carries out the head's orders in one rank. There is one kind for state and one for images,
/// whose destructors stop the serving of orders.
///
/// agent.cpp has the application's calls and the steps, and agent_parking.cpp how it comes to rest.
class agent : public client {
public:
    void on(place at, hook act) override { stack_.add_hook(at, std::move(act)); }
    void add_layer(participant& layer) override { stack_.add_on_top(layer); }
    [[nodiscard]] cr::status status() const noexcept override;
    task<> leave() override;

protected:
    /// `forwarding` is the layer of I/O forwarding.
    agent(registry::participant& services, std::unique_ptr<participant> forwarding);

    /// Tells the head that this rank is ready to be saved or restored.
    task<enrolment> announce();

    /// Throws `already_finished`, or lets the rank park from now on.
    void accept(const enrolment& answer);

    task<report> ask_head(afterwards then, bool is_shared);

    [[nodiscard]] registry::participant& services() const noexcept { return *services_; }
    [[nodiscard]] oob::rpc& rpc() const noexcept { return *services_->link.rpc; }
    [[nodiscard]] endpoint& self() const noexcept { return rpc().carrier(); }
    [[nodiscard]] io::loop& loop() const noexcept { return self().loop(); }

private:
    virtual std::unique_ptr<checkpointer> make_saver(std::string_view called) = 0;
    [[nodiscard]] virtual bool makes_images() const noexcept = 0;

    // agent.cpp

    /// Serves an order by a member, one order at a time.
    template <class Order>
    void obey(task<typename Order::reply> (agent::*act)(Order));
    template <class Reply>
    task<Reply> in_turn(task<Reply> work);

    task<> drain(drain_order order);
    task<> suspend(suspend_order order);
    task<part> write(write_order order);
    task<> load(load_order order);
    task<> hold(hold_order order);
    task<> resume(resume_order order);
    task<part> collect(collect_order order);
    task<> conclude(conclude_order order);

    // agent_parking.cpp
    task<> stay_at_point() override;
    task<standing> park(park_order order);
    task<std::vector<int>> list_senders(backlog_query query);
    task<bool> park_if_at_rest();
    void stand_still();
    void run_on();
    void open_point() noexcept;
    bool may_pass_point() noexcept;
    [[nodiscard]] bool may_park() const noexcept;
    [[nodiscard]] bool may_stir_unaided() const noexcept;
    [[nodiscard]] bool is_in_transfer() const;
    [[nodiscard]] std::optional<standing> blockage() const;

    [[nodiscard]] oob::mailbox& mailbox() const noexcept { return self().station().mailbox(); }

    registry::participant* services_;
    oob::drainer messaging_;
    std::unique_ptr<participant> forwarding_;
    layer_stack stack_;
    std::unique_ptr<checkpointer> saver_;  ///< Null until the first drain names it.
    std::optional<task<part>> unfinished_save_;
    mutex turn_;

    bool is_available_ = false;
    bool is_writing_ = false;  ///< In the background.
    condition concluded_;
    int tasks_asking_ = 0;             ///< In `checkpoint()`.
    std::function<bool()> is_let_go_;  ///< Empty unless it is held for a debugger.

    time_point wanted_since_;
    time_point last_point_at_;
    std::uint64_t points_to_pass_ = 0;
    std::uint64_t openings_ = 0;
    int failures_to_rest_ = 0;
    bool had_backlog_ = false;
    bool could_stir_ = false;  ///< When it last came to a standstill.
    condition reached_point_;
    condition opened_;
};

}  // namespace sideband::cr
