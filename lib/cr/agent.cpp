#include "agent.hpp"

#include <cstdio>
#include <iostream>

#include <fmt/format.h>

namespace sideband::cr {
namespace {

/// The head can count only the output that has left this process.
void flush_streams() {
    std::cout.flush();
    std::clog.flush();
    static_cast<void>(std::fflush(nullptr));
}

}  // namespace

agent::agent(registry::participant& services, std::unique_ptr<participant> forwarding)
    : client(services.link.rpc->carrier().loop().backend()),
      services_(&services),
      messaging_(self()),
      forwarding_(std::move(forwarding)),
      state_(self()) {
    if (registry::server* own = services.own_server()) own_head_.emplace(rpc(), *own);
    stack_.add_on_top(messaging_);
    stack_.add_on_top(*forwarding_);
    obey(&agent::park);
    obey(&agent::list_senders);
    obey(&agent::drain);
    obey(&agent::suspend);
    obey(&agent::write);
    obey(&agent::load);
    obey(&agent::resume);
    obey(&agent::collect);
    obey(&agent::conclude);
}

agent::~agent() { rpc().stop_serving(); }

template <class Order>
void agent::obey(task<typename Order::reply> (agent::*act)(Order)) {
    rpc().serve<Order>([this, act](name /*head*/, Order order) {
        auto work = in_turn((this->*act)(std::move(order)));
        if constexpr (std::is_same_v<Order, resume_order>) {
            // Whatever has quiesced is resumed, even if the head tires of waiting.
            return [](task<> all) -> task<> { co_await shield(std::move(all)); }(std::move(work));
        } else {
            return work;
        }
    });
}

template <class Reply>
task<Reply> agent::in_turn(task<Reply> work) {
    const mutex::guard turn = co_await turn_.lock();
    co_return co_await work;
}

void agent::add_object(std::string key, std::unique_ptr<protected_object> object) {
    if (has_enrolled_ && !images_) {
        throw error(errc::invalid_argument,
                    fmt::format("'{}' must be protected before resume_point", key));
    }
    state_.add(std::move(key), std::move(object));
}

task<> agent::enrol_for_images(launch::membership& member) {
    const start how = co_await resume_point();
    if (how == start::restarted) throw error(damaged(), "the snapshot has no image of this rank");
    checkpointer_ = &images_.emplace(member, *services_);
    // Or ranks that go from one collective to the next would never all be between two.
    services_->collectives.set_gate([this]() -> task<> { co_await quiesce_point(); });
}

task<start> agent::resume_point() {
    if (images_) co_return start::fresh;
    if (std::exchange(has_enrolled_, true))
        throw error(errc::invalid_argument, "resume_point may be called only once");
    if (own_head_) co_await own_head_->enable();
    const auto answer = co_await as_result(rpc().call(services_->link.server, enrol_request{}));
    // So says the head of a job that another launcher started.
    if (answer.code() == errc::not_supported && !own_head_) {
        if (loop().settings().checkpoint_dir->empty()) co_return start::fresh;
        throw error(errc::not_supported,
                    "a job of several ranks can be checkpointed only under `sideband run`");
    }
    if (const auto& unused = loop().settings().checkpoint_dir;
        !answer->has_directory && !unused->empty()) {
        throw error(errc::invalid_argument,
                    fmt::format("{} is for a program that runs alone: give `sideband run` "
                                "--checkpoint-dir instead",
                                unused.variable()));
    }
    if (answer->needs_fence) co_await services_->modex.fence(services_->collectives);
    if (answer->had_finished) throw already_finished();
    is_available_ = answer->has_directory;
    co_return answer->is_restarted ? start::restarted : start::fresh;
}

status agent::status() const noexcept {
    if (loop().is_paused() || is_writing_) return status::in_progress;
    if (!is_available_) return status::unavailable;
    if (!is_enabled_) return status::switched_off;
    return is_wanted_ ? status::wanted : status::ready;
}

task<report> agent::request(afterwards then, bool is_shared) {
    if (!has_enrolled_)
        throw error(errc::invalid_argument, "a checkpoint cannot come before resume_point");
    task<report> asked = rpc().call(services_->link.server,
                                    checkpoint_request{self().id().job, then, any_rank, is_shared});
    return images_ ? images_->await_report(std::move(asked)) : std::move(asked);
}

task<> agent::leave() {
    is_available_ = false;
    while (is_writing_) co_await concluded_.wait();
}

task<> agent::drain(drain_order order) {
    // An image was made of a rank that had done all this.
    if (order.is_restart && images_) co_return;
    if (order.is_restart) stand_still();
    co_await stack_.quiesce(order.is_restart);
    // A departure is noted only once all that the rank sent has been read.
    oob::station& station = self().station();
    for (const int rank : order.finished) {
        station.watch_departures(any_job);
        while (!station.roster().has_gone({self().id().job, rank}))
            co_await station.roster().changed().wait();
    }
}

task<> agent::suspend(suspend_order /*order*/) {
    co_await stack_.suspend();
    flush_streams();
}

task<part> agent::write(write_order order) {
    if (!order.in_background) co_return co_await checkpointer_->save(order.directory);
    checkpointer_->begin_save(order.directory);
    is_writing_ = true;
    co_return part();
}

task<> agent::load(load_order order) {
    flush_streams();
    if (!order.files.empty()) co_await checkpointer_->load(order.directory, order.files);
}

task<> agent::resume(resume_order order) {
    for (registry::modex_put& each : order.own_modex)
        services_->modex.remember(each.key, std::move(each.bytes));
    std::exception_ptr failure;
    try {
        co_await stack_.resume(order.outcome);
    } catch (...) {
        failure = std::current_exception();
    }
    if (order.outcome == occasion::terminate && is_available_) {
        flush_streams();
    } else {
        is_wanted_ = false;
        points_to_pass_ = 0;
        mailbox().set_overdraft(0);
        run_on();
    }
    if (failure) std::rethrow_exception(failure);
}

task<part> agent::collect(collect_order /*order*/) { return checkpointer_->finish_save(); }

task<> agent::conclude(conclude_order /*order*/) {
    checkpointer_->abandon_save();
    is_writing_ = false;
    concluded_.notify_all();
    co_return;
}

}  // namespace sideband::cr
