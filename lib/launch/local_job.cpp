#include "local_job.hpp"

#include <csignal>

#include <fmt/format.h>

#include <sideband/core/text.hpp>
#include <sideband/io/signals.hpp>
#include <sideband/io/timers.hpp>
#include <sideband/launch/session.hpp>

#include "../io/start_failure.hpp"
#include "environment.hpp"
#include "placement.hpp"
#include "program_of.hpp"

namespace sideband::launch {
namespace {

using kind = rank_event::kind;

error ended_first() {
    return {std::make_error_code(std::errc::operation_canceled), "it was ended during start-up"};
}

}  // namespace

local_job::local_job(const daemon_parts& parts, const assign_ranks& share, prepare_ranks plan)
    : parts_(&parts),
      id_(plan.job),
      order_(std::move(plan.order)),
      parent_(plan.parent),
      host_(share.host),
      job_size_(order_.spec.checked_size()),
      tasks_(loop()) {
    const job_spec& spec = order_.spec;
    const auto count = share.ranks.size();
    io::host& host = loop().backend().host();
    // For each rank two streams, a control link and a service's channel, and both ends of its input
    // until it starts.
    constexpr std::size_t spare = 16;
    host.reserve_descriptors((count * (spec.input_rank == any_rank ? 5 : 4)) + spare);
    if (spec.bind_to != binding::none) {
        cpu_groups_ = host.cpu_groups(spec.bind_to == binding::core ? io::cpu_group::core
                                                                    : io::cpu_group::numa);
    }
    if (parts.away != nullptr)
        order_.environment = merge_environments(loop().backend().environment(), order_.environment);
    const setting<bool>& plaintext = loop().settings().plaintext;
    if (*plaintext) set_variable(order_.environment, plaintext.variable(), plaintext.text());
    if (spec.torch_environment) set_torch_variables(order_.environment, share, job_size_);

    for (const int rank : share.ranks)
        ranks_.emplace(rank, rank_state{.runs = &program_of(spec, rank), .place = size()});
    unstarted_ = running_ = writing_ = size();
}

task<> local_job::open_input() {
    io::backend& backend = loop().backend();
    for (auto& [rank, state] : ranks_) {
        if (order_.spec.input_rank != rank && order_.spec.input_rank != any_rank) continue;
        const auto [ours, theirs] = backend.host().make_pipe(io::interest::write);
        state.input = io::descriptor(backend, theirs);
        io::file pipe(backend, {ours}, fmt::format("the input of rank {}", rank));
        const iof::route opened = co_await parts_->streams->publish(
            {id_, rank}, iof::stream::in, iof::role::sink, std::move(pipe));
        state.input_route = opened;
    }
}

void local_job::start(std::shared_ptr<io::keeper> keeper, const start_ranks& how) {
    image_ = how.image;
    // A process that has a socket to the outside cannot be imaged.
    if (parts_->service != nullptr && order_.spec.serves_mpi && image_.empty()) {
        service_ = parts_->service->open({id_, &order_, job_size_, size(), how.shares_machine},
                                         order_.environment);
    } else if (parts_->service != nullptr) {
        parts_->service->withhold(order_.environment);
    }
    keeper_ = std::move(keeper);
    may_begin_ = true;
    changed_.notify_all();
}

void local_job::fail_to_start(const error& cause) {
    cannot_start_ = cause;
    may_begin_ = true;
    changed_.notify_all();
}

task<> local_job::run() {
    while (!may_begin_ && !is_ending_) co_await changed_.wait();
    for (auto& [rank, state] : ranks_) {
        const result<> spawned = co_await as_result(spawn(rank));
        if (!spawned && !state.has_ended) {
            const bool is_system = spawned.code().category() == std::generic_category();
            report_unstarted(rank, is_system ? spawned.code().value() : EIO,
                             spawned.error().what());
        }
        state.input.close();
        tasks_.spawn(await_output(rank));
    }
    has_spawned_all_ = true;
    changed_.notify_all();

    while (running_ != 0) co_await changed_.wait();
    static_cast<void>(co_await as_result(with_timeout(await_stragglers(), order_.spec.grace)));
    if (keeper_) co_await order(keeper_->release(children(any_rank)));
    for (const auto& [rank, each] : ranks_) {
        if (each.input_route) each.input_route->stop();
        for (const iof::route& output : each.outputs) output.stop();
    }
    // An order that outlived the job would keep the keeper, with nobody left to hear its answer.
    while (writing_ != 0 || orders_ != 0) co_await changed_.wait();
    parts_->rpc->notify(head_name, report_cleared{id_});
    parts_->reach({id_, milestone::kind::cleared});
}

/// What the ranks left behind may finish writing or, if it has been told to end, finish ending.
task<> local_job::await_stragglers() {
    while (!was_killed_ && (writing_ != 0 || (is_ending_ && groups_ != 0)))
        co_await changed_.wait();
}

task<> local_job::spawn(int rank) {
    if (cannot_start_) throw error(*cannot_start_);
    if (is_ending_ || at(rank).is_doomed || !keeper_) throw ended_first();
    const job_spec& spec = order_.spec;
    const io::descriptor out = co_await open_output(rank, iof::stream::out, spec.output_terminal);
    io::descriptor err;
    if (!spec.merge_stderr) err = co_await open_output(rank, iof::stream::err, spec.error_terminal);

    std::vector<std::string> environment = order_.environment;
    io::descriptor channel;
    if (service_) channel = service_->attach(rank, at(rank).place, environment);
    io::child_spec child = spec_for(rank, std::move(environment));
    child.channel = channel.number();
    const std::array streams{at(rank).input.number(), out.number(), (err ? err : out).number()};
    const std::shared_ptr<io::keeper> keeper = keeper_;
    if (!keeper) throw ended_first();
    at(rank).was_spawned = true;
    co_await keeper->spawn(name{id_, rank}.bits(), child, streams);
}

/// Publishes our end of a new pipe or terminal, and gives the child's.
task<io::descriptor> local_job::open_output(int rank, iof::stream which,
                                            std::optional<io::terminal_size> terminal) {
    io::backend& backend = loop().backend();
    auto ends = terminal ? backend.host().make_terminal(*terminal) : std::nullopt;
    if (!ends) ends = backend.host().make_pipe(io::interest::read);
    io::descriptor theirs(backend, (*ends)[1]);
    io::file ours(backend, {(*ends)[0]}, fmt::format("the {} of rank {}", to_string(which), rank));
    const iof::route opened =
        co_await parts_->streams->publish({id_, rank}, which, iof::role::source, std::move(ours));
    at(rank).outputs.push_back(opened);
    co_return theirs;
}

std::string local_job::directory_of(const program& runs) const {
    return detail::anchored(runs.directory, order_.directory);
}

io::child_spec local_job::spec_for(int rank, std::vector<std::string> environment) const {
    const rank_state& state = ranks_.at(rank);
    const program& runs = *state.runs;
    io::child_spec child{.command = runs.command,
                         .environment = std::move(environment),
                         .directory = directory_of(runs),
                         .origin = order_.directory};
    if (!runs.directory.empty()) set_variable(child.environment, "PWD", child.directory);
    if (order_.spec.torch_environment) set_torch_variables(child.environment, rank, state.place);
    for (const auto& [variable, value] : runs.variables)
        set_variable(child.environment, variable, value);
    const placement place{{id_, rank}, job_size_, parts_->session, host_, image_};
    for (const auto& [variable, value] : place.variables()) {
        set_variable(child.environment, variable, value);
        if (value.empty()) child.environment.pop_back();
    }
    if (!cpu_groups_.empty()) child.cpus = cpu_groups_[state.place % cpu_groups_.size()];
    return child;
}

task<> local_job::await_output(int rank) {
    for (const iof::route& each : at(rank).outputs) {
        const result<> ended = co_await as_result(each.done());
        if (!ended) loop().log(layer::iof, log_level::warn, "{}", ended.error().what());
    }
    // It must not come first, even for a rank that never wrote.
    while (!at(rank).has_started && !at(rank).has_ended) co_await changed_.wait();
    report(rank, kind::output_complete, 0);
}

std::vector<io::child_id> local_job::children(int rank) const {
    if (rank != any_rank) return {name{id_, rank}.bits()};
    std::vector<io::child_id> all;
    all.reserve(ranks_.size());
    for (const auto& [each, state] : ranks_) all.push_back(name{id_, each}.bits());
    return all;
}

/// If the keeper has died, so has all that the order was about.
task<> local_job::order(task<> given) {
    const std::shared_ptr<io::keeper> kept = keeper_;
    ++orders_;
    const result<> outcome = co_await as_result(std::move(given));
    if (--orders_ == 0) changed_.notify_all();
    if (outcome.code() != errc::peer_lost) outcome.throw_if_failed();
}

task<> local_job::signal(int rank, int number) {
    // Nothing more need start. Any other signal waits until all ranks are there to get it.
    if (number == SIGKILL && rank == any_rank) was_killed_ = is_ending_ = true;
    while (may_begin_ && !has_spawned_all_) co_await changed_.wait();
    changed_.notify_all();
    if (keeper_) co_await order(keeper_->signal(children(rank), number));
}

task<> local_job::end(int rank, int number) {
    (rank == any_rank ? is_ending_ : at(rank).is_doomed) = true;
    tasks_.spawn(kill_after_grace(rank));
    if (number != 0) co_await signal(rank, number);
    // A stopped process would not act on it.
    co_await signal(rank, SIGCONT);
}

task<> local_job::kill_after_grace(int rank) {
    co_await sleep_for(order_.spec.grace);
    co_await signal(rank, SIGKILL);
}

welcome local_job::on_join(contact own) {
    at(own.who.rank).has_joined = true;
    parts_->rpc->notify(head_name, report_join{std::move(own)});
    if (++joined_ == size()) parts_->reach({id_, milestone::kind::joined});
    return {parent_, size() > loop().backend().host().cpu_count(),
            size() == job_size_ ? parts_->session : ""};
}

void local_job::on_event(const io::child_event& event) {
    const int rank = name::from_bits(event.child).rank;
    const program& runs = *at(rank).runs;
    using child = io::child_event::kind;
    switch (event.what) {
    case child::started: ++groups_; return report(rank, kind::started, event.value);
    case child::cannot_enter:
    case child::cannot_execute:
    case child::lacks_interpreter: {
        // Only a missing program is "not found".
        const bool lacks_directory = event.what == child::cannot_enter && event.value == ENOENT;
        return report_unstarted(rank, lacks_directory ? ENOTDIR : event.value,
                                io::why_unstarted(event, runs.command[0], directory_of(runs)));
    }
    case child::exited:
        return report(rank, kind::exited, event.value,
                      fmt::format("exited with status {}", event.value));
    case child::signalled:
        return report(
            rank, kind::signalled, event.value,
            fmt::format("was killed by signal {} ({})", event.value, io::signal_name(event.value)));
    case child::group_empty: --groups_; return changed_.notify_all();
    }
}

void local_job::on_keeper_lost(const io::keeper* lost) {
    if (keeper_.get() != lost) return;
    keeper_ = nullptr;
    was_killed_ = true;
    for (const auto& [rank, state] : ranks_) {
        if (state.has_ended || !state.was_spawned) continue;
        if (state.has_started) {
            report(rank, kind::signalled, SIGKILL,
                   "was killed, because its daemon's process keeper was");
        } else {
            report_unstarted(rank, EIO, "its daemon's process keeper was killed");
        }
    }
    changed_.notify_all();
}

void local_job::report_unstarted(int rank, int cause, std::string_view why) {
    report(rank, kind::failed_to_start, cause, fmt::format("could not start: {}", why));
}

void local_job::report(int rank, kind what, int value, const std::string& cause) {
    if (what == kind::started) {
        at(rank).has_started = true;
    } else if (what == kind::output_complete) {
        --writing_;
    } else {
        at(rank).has_ended = true;
        --running_;
    }
    parts_->rpc->notify(head_name, report_event{id_, {rank, what, value, cause}});
    if ((what == kind::started || what == kind::failed_to_start) && --unstarted_ == 0)
        parts_->reach({id_, milestone::kind::started});
    // Its link would stay open if a child that it forked had a copy.
    if (!cause.empty() && at(rank).has_joined)
        parts_->rpc->carrier().station().notice_departure({id_, rank}, cause);
    changed_.notify_all();
}

}  // namespace sideband::launch
