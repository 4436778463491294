#include "agent.hpp"

#include <algorithm>
#include <cstdio>
#include <ostream>

// Before release 13, libstdc++'s <iostream> sets up all the streams as any process that holds such
// a file starts, and in the shared library every rank would. So they go by their names in its ABI.
#if defined(__GLIBCXX__) && _GLIBCXX_RELEASE < 13 && !_GLIBCXX_INLINE_VERSION
namespace sideband::cr::standard {
extern std::ostream cout __asm__("_ZSt4cout");
extern std::ostream clog __asm__("_ZSt4clog");
}  // namespace sideband::cr::standard
#else
#include <iostream>
namespace sideband::cr::standard {
using std::clog, std::cout;
}
#endif

namespace sideband::cr {
namespace {

/// The head can count only the output that has left this process. Other files are left alone, since
/// a thread that is reading one holds its lock.
void flush_streams() {
    const std::ios_base::Init streams_exist;
    standard::cout.flush();
    standard::clog.flush();
    static_cast<void>(std::fflush(stdout));
    static_cast<void>(std::fflush(stderr));
}

/// The head knows of deaths, but not of a broken connection between two ranks that live. What was
/// on its way there would be missing from the snapshot.
void check_links(const oob::roster& peers, const std::vector<int>& finished) {
    for (name gone{peers.self().job, 0}; gone.rank < peers.job_size(); ++gone.rank) {
        if (!peers.has_gone(gone) || std::ranges::binary_search(finished, gone.rank)) continue;
        throw error(errc::peer_lost,
                    "it has lost its connection to rank " + std::to_string(gone.rank), gone);
    }
}

}  // namespace

agent::agent(registry::participant& services, std::unique_ptr<participant> forwarding)
    : client(services.link.rpc->carrier().loop().backend()),
      services_(&services),
      messaging_(self()),
      forwarding_(std::move(forwarding)) {
    stack_.add_on_top(messaging_);
    stack_.add_on_top(*forwarding_);
    obey(&agent::park);
    obey(&agent::list_senders);
    obey(&agent::drain);
    obey(&agent::suspend);
    obey(&agent::write);
    obey(&agent::load);
    obey(&agent::hold);
    obey(&agent::resume);
    obey(&agent::collect);
    obey(&agent::conclude);
}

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

task<enrolment> agent::announce() {
    return rpc().call(services_->link.server, enrol_request{loop().backend().host().process_id()});
}

void agent::accept(const enrolment& answer) {
    if (answer.had_finished) throw already_finished();
    is_available_ = answer.has_directory;
}

status agent::status() const noexcept {
    if (loop().is_paused() || is_writing_) return status::in_progress;
    if (!is_available_) return status::unavailable;
    if (!is_enabled_) return status::switched_off;
    return is_wanted_ ? status::wanted : status::ready;
}

task<report> agent::ask_head(afterwards then, bool is_shared) {
    const auto asking = is_shared ? make_claim(tasks_asking_) : nullptr;
    const checkpoint_request request{self().id().job, then, {}, is_shared};
    co_return co_await rpc().call(services_->link.server, request);
}

task<> agent::leave() {
    is_available_ = false;
    while (is_writing_) co_await concluded_.wait();
}

task<> agent::drain(drain_order order) {
    if (!saver_) saver_ = make_saver(order.checkpointer);
    // An image was made of a rank that had done all this.
    if (order.is_restart && makes_images()) co_return;
    if (order.is_restart) stand_still();
    co_await stack_.quiesce(order.is_restart);
    // A departure is noted only once all that the rank sent has been read.
    oob::station& station = self().station();
    for (const int rank : order.finished) {
        station.watch_departures(any_job);
        while (!station.roster().has_gone({self().id().job, rank}))
            co_await station.roster().changed().wait();
    }
    if (!order.is_restart) check_links(station.roster(), order.finished);
}

task<> agent::suspend(suspend_order /*order*/) {
    co_await stack_.suspend();
    flush_streams();
}

task<part> agent::write(write_order order) {
    if (!order.in_background) co_return co_await saver_->save(order.directory);
    unfinished_save_ = saver_->save_in_background(order.directory);
    is_writing_ = true;
    co_return part();
}

task<> agent::load(load_order order) {
    flush_streams();
    if (!order.files.empty()) co_await saver_->load(order.directory, order.files);
}

/// Not by SIGSTOP, which a debugger cannot take back.
task<> agent::hold(hold_order /*order*/) {
    is_let_go_ = loop().backend().host().watch_for_continue();
    co_return;
}

task<> agent::resume(resume_order order) {
    while (is_let_go_ && !is_let_go_()) co_await sleep_for(std::chrono::milliseconds(10));
    is_let_go_ = nullptr;
    for (registry::modex_put& each : order.own_modex)
        services_->modex.remember(each.key, std::move(each.bytes));
    std::exception_ptr failure;
    try {
        co_await stack_.resume(order.outcome, order.step_limit);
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

task<part> agent::collect(collect_order /*order*/) {
    task<part> saving = std::exchange(unfinished_save_, std::nullopt).value();
    co_return co_await saving;
}

task<> agent::conclude(conclude_order /*order*/) {
    unfinished_save_.reset();
    is_writing_ = false;
    concluded_.notify_all();
    co_return;
}

}  // namespace sideband::cr
