#include <algorithm>
#include <vector>

#include <fmt/format.h>

#include <sideband/iof/client.hpp>

#include "../core/checks.hpp"
#include "marks.hpp"
#include "sinks.hpp"
#include "source.hpp"

namespace sideband::iof {

struct route_state {
    std::optional<std::pair<name, stream>> published;
    std::optional<source> reader;
    fiber* runner = nullptr;  ///< Null once it has ended.
    std::uint64_t moved = 0;
    std::optional<error> failure;
    bool is_reported = false;
    condition ended;
};

namespace {

task<> await_end(std::shared_ptr<route_state> state) {
    while (state->runner != nullptr) co_await state->ended.wait();
    state->is_reported = true;
    if (state->failure) throw error(*state->failure);
}

selection output_to_sink(name set, stream_set streams) {
    return {.set = set, .streams = std::move(streams), .is_sink = true};
}

void check_stream(stream which) {
    if (which == notice_stream) throw error(errc::invalid_argument, "the last stream is reserved");
}

format for_set(format style, name set) {
    if (style.main == any_job) style.main_job(set.job);
    return style;
}

}  // namespace

task<> route::done() const { return await_end(state_); }

void route::stop() const noexcept {
    if (state_->runner == nullptr) return;
    state_->reader ? state_->reader->stop() : state_->runner->cancel();
}

std::uint64_t route::bytes_moved() const noexcept {
    return state_->reader ? state_->reader->bytes_moved() : state_->moved;
}

client::client(io::loop& loop, hub& centre)
    : loop_(&loop), hub_(&centre), tasks_(loop, duty::service) {}

client::~client() {
    tasks_.clear();
    for (const auto& each : routes_) {
        each->runner = nullptr;
        each->reader.reset();
        each->failure = error(errc::closed, "I/O forwarding has been shut down");
        each->ended.notify_all();
    }
}

route client::begin(std::shared_ptr<route_state> state, task<> work) {
    state->runner = &tasks_.spawn(carry(state, std::move(work)));
    routes_.insert(state);
    return route(std::move(state));
}

task<> client::carry(std::shared_ptr<route_state> state, task<> work) {
    result<> outcome;
    try {
        outcome = co_await as_result(std::move(work));
    } catch (...) {
        outcome = detail::caught_error();
    }
    if (!outcome && outcome.code() != errc::cancelled) {
        state->failure = outcome.error();
        if (!failed_ || failed_->is_reported) failed_ = state;
    }
    state->runner = nullptr;
    state->ended.notify_all();
    routes_.erase(state);
}

route client::begin_source(io::file from, flow way, name who, stream which) {
    constexpr std::size_t read_size = std::size_t{120} << 10U;
    scratch_.reset(read_size, read_size);
    auto state = std::make_shared<route_state>();
    if (way == flow::output) state->published = {who, which};
    source& reader =
        state->reader.emplace(*loop_, *hub_, std::move(from), way, who, which, scratch_.bytes());
    return begin(state, reader.run());
}

task<subscription> client::open(selection wanted) {
    std::unique_ptr<tap> opened = co_await hub_->open(wanted);
    co_return subscription(std::move(opened));
}

task<route> client::publish(name who, stream which, role as, int descriptor) {
    const auto use = as == role::source ? io::interest::read : io::interest::write;
    task<route> publishing =
        publish(who, which, as, io::file::borrow(loop_->backend(), descriptor, use));
    co_return co_await publishing;
}

task<route> client::publish(name who, stream which, role as, io::file opened) {
    if (!who.is_single()) throw not_one_process(who);
    check_stream(which);
    if (as == role::source) {
        co_await hub_->begin_stream(flow::output, who, which);
        co_return begin_source(std::move(opened), flow::output, who, which);
    }
    task<subscription> opening = open({.flow = flow::input, .set = who, .streams = which});
    subscription input = co_await opening;
    auto state = std::make_shared<route_state>();
    state->published = {who, which};
    co_return begin(state, write_input(std::move(input), std::move(opened), intake_, state->moved));
}

task<> client::unpublish(name who, stream which) {
    std::vector<route> found;
    for (const auto& each : routes_) {
        if (each->published == std::pair(who, which)) found.emplace_back(each);
    }
    if (found.empty()) {
        throw error(errc::not_found,
                    fmt::format("{} of {} is not published here", to_string(which), who));
    }
    for (const route& each : found) each.stop();
    for (const route& each : found) co_await each.done();
}

task<route> client::push(int descriptor, name set, stream which) {
    check_stream(which);
    io::file from = io::file::borrow(loop_->backend(), descriptor, io::interest::read);
    co_await hub_->begin_stream(flow::input, set, which);
    co_return begin_source(std::move(from), flow::input, set, which);
}

task<route> client::pull(name set, stream_set streams, int descriptor, format style) {
    io::file to = io::file::borrow(loop_->backend(), descriptor, io::interest::write);
    task<subscription> opening = open(output_to_sink(set, std::move(streams)));
    subscription output = co_await opening;
    auto state = std::make_shared<route_state>();
    co_return begin(state, write_rendered(std::move(output), std::move(to),
                                          for_set(std::move(style), set), state->moved));
}

task<> client::replay(name set, stream_set streams, int descriptor, format style) {
    io::file to = io::file::borrow(loop_->backend(), descriptor, io::interest::write);
    task<subscription> opening =
        open({.set = set, .streams = std::move(streams), .follows = false});
    subscription output = co_await opening;
    std::uint64_t moved = 0;
    task<> writing =
        write_rendered(std::move(output), std::move(to), for_set(std::move(style), set), moved);
    co_await writing;
}

task<route> client::record(name set, stream_set streams, std::string directory, job_id main_job,
                           bool is_restarting) {
    loop_->backend().host().make_directories(directory);
    selection wanted = output_to_sink(set, std::move(streams));
    wanted.is_record = true;
    task<subscription> opening = open(std::move(wanted));
    subscription output = co_await opening;
    auto state = std::make_shared<route_state>();
    co_return begin(
        state, write_files(std::move(output), *hub_, *loop_, std::move(directory),
                           main_job == any_job ? set.job : main_job, is_restarting, state->moved));
}

task<subscription> client::subscribe(name set, stream_set streams) {
    return open({.set = set, .streams = std::move(streams)});
}

task<> client::drain_sources(name set) {
    std::vector<std::shared_ptr<route_state>> sources;
    for (const auto& each : routes_) {
        if (each->reader && each->published && set.contains(each->published->first))
            sources.push_back(each);
    }
    // Not in the order of their addresses, or a simulated run would not repeat.
    std::ranges::sort(sources, {}, [](const auto& each) { return *each->published; });
    for (const auto& each : sources) {
        if (each->runner != nullptr) co_await each->reader->drain();
    }
}

task<> client::quiesce() {
    co_await drain_sources(any_peer);
    intake_stop_ = co_await intake_.lock();
}

task<> client::flush(name set) {
    co_await drain_sources(set);
    co_await hub_->flush(set);
    const auto failed = std::exchange(failed_, nullptr);
    if (failed && !failed->is_reported) co_await await_end(failed);
}

}  // namespace sideband::iof
