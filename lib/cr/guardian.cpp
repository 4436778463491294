#include "guardian.hpp"

#include <fmt/format.h>

#include <sideband/core/text.hpp>
#include <sideband/io/storage.hpp>

#include "../core/checks.hpp"

namespace sideband::cr {
namespace {

/// A job that has run this long with no rank at `resume_point` may have no points at all.
constexpr duration time_to_start = std::chrono::seconds(1);

/// Preemption cannot come back later, so it gives set-up a moment to end.
constexpr duration patience_of_preemption = std::chrono::seconds(3);

policy checked(policy rules) {
    require(!rules.directory.empty(), "checkpoints need a directory");
    require(rules.keep >= 1, "at least one snapshot must be kept");
    require(rules.every != duration::zero(), "the time between checkpoints must not be 0");
    require(rules.timeout > duration::zero(), "the checkpoint timeout must not be 0");
    require(!rules.in_background || find_checkpointer(rules.checkpointer).saves_in_background,
            fmt::format("the checkpointer {} cannot write in the background", rules.checkpointer));
    return rules;
}

/// Seeks it where its ranks did. One that this host does not have is left for them to seek again.
std::string locate_program(io::backend& backend, const program& run, const std::string& origin) {
    const std::string& given = run.command.at(0);
    if (given.starts_with('/') || given.find('/') == std::string::npos) return given;
    for (const std::string& place : {run.directory, origin}) {
        std::string path = detail::anchored(given, place);
        try {
            if (backend.storage().size_of(path)) return path;
        } catch (const error&) {  // NOLINT(bugprone-empty-catch): nor could a rank look there.
        }
    }
    return given;
}

/// With absolute paths, so that a restart may begin anywhere.
std::vector<program> anchor_programs(io::backend& backend, std::vector<program> programs,
                                     const std::string& origin) {
    for (program& each : programs) {
        each.directory = detail::anchored(each.directory, origin);
        each.command.at(0) = locate_program(backend, each, origin);
    }
    return programs;
}

}  // namespace

guardian::guardian(oob::rpc& over, registry::server& shared, std::unique_ptr<subject> job,
                   enable_request request)
    : rpc_(&over),
      registry_(&shared),
      job_(std::move(job)),
      rules_(checked(std::move(request.rules))),
      kind_(&find_checkpointer(rules_.checkpointer)),
      programs_(anchor_programs(loop().backend(), job_->programs(), request.origin)),
      store_(loop(), detail::anchored(rules_.directory, request.origin)),
      enabled_at_(loop().now()),
      process_ids_(static_cast<std::size_t>(job_->size())),
      tasks_(loop(), duty::service) {}

task<std::optional<snapshot_number>> guardian::prepare() {
    const std::vector<snapshot_number> present = co_await store_.list();
    if (!present.empty() && rules_.resume == resumption::refuse) {
        throw error(errc::conflict,
                    fmt::format("{} holds snapshots: resume from them (--resume, or "
                                "SIDEBAND_RESUME with no launcher), or choose another directory",
                                store_.directory()));
    }
    const host_check wanted{store_.directory(), store_.token(), rules_.checkpointer};
    co_await job_->check_hosts(wanted);
    if (present.empty() && rules_.resume != resumption::required) {
        if (makes_images()) job_->use_images({rules_.checkpointer});
        co_return std::nullopt;
    }
    co_await choose_snapshot();
    if (makes_images()) co_await choose_whole_images();
    co_return source_.value().number;
}

task<> guardian::watch_over() {
    {
        scope helpers(loop(), duty::service);
        helpers.spawn(keep_time());
        co_await await_end_of_job();
        if (!has_any_enrolled_ && (source_ || rules_.every) && job_->has_finished(0)) {
            warn(fmt::format("the program never called resume_point, so {}",
                             source_ ? "it ran from its start" : "it was never checkpointed"));
        }
        helpers.cancel();
        static_cast<void>(co_await as_result(helpers.join()));
    }
    co_await tasks_.join();
}

task<> guardian::await_end_of_job() {
    while (!job_->is_over()) co_await job_->changed().wait();
}

task<> guardian::keep_time() {
    co_await await_enrolment();
    if (source_) {
        result<> outcome = co_await as_result(restore());
        procession_.reset();
        if (!outcome && !job_->is_ending())
            co_await job_->give_up(fmt::format("cannot restart: {}", outcome.error().what()));
        restored_ = std::move(outcome);
        job_->changed().notify_all();
    }
    for (std::string last_failure; rules_.every;) {
        co_await sleep_for(*rules_.every);
        if (current_) continue;
        const auto taken = co_await as_result(checkpoint({job_->id()}));
        if (taken.code() == errc::cancelled || job_->is_ending()) co_return;
        const std::string failure = taken ? "" : taken.error().what();
        if (std::exchange(last_failure, failure) != failure && !taken) warn(failure);
    }
}

task<enrolment> guardian::enrol(int rank, int process_id) {
    const auto index = static_cast<std::size_t>(rank);
    process_ids_.at(index) = process_id;
    if (source_ && makes_images()) job_->set_process_id(rank, process_id);
    has_any_enrolled_ = true;
    if (have_all_enrolled()) job_->changed().notify_all();
    if (!source_) co_return enrolment{.has_directory = true};
    while (!restored_) co_await job_->changed().wait();
    restored_->throw_if_failed();
    co_return enrolment{true, true, source_->ranks.at(index).empty(), has_restored_modex_};
}

void guardian::note_severed(int sender, int receiver) {
    const auto is_rank = [&](int rank) { return rank >= 0 && rank < job_->size(); };
    if (is_rank(sender) && is_rank(receiver)) severed_.emplace(sender, receiver);
}

bool guardian::is_awaited(int rank) const {
    return process_ids_[static_cast<std::size_t>(rank)] == 0 && !job_->has_finished(rank);
}

bool guardian::have_all_enrolled() {
    while (first_awaited_ < job_->size() && !is_awaited(first_awaited_)) ++first_awaited_;
    return first_awaited_ == job_->size();
}

task<> guardian::await_enrolment() {
    while (!have_all_enrolled() && !job_->obstacle(source_ && !restored_))
        co_await job_->changed().wait();
}

task<> guardian::allow_for_set_up(afterwards then) {
    const duration allowed = then == afterwards::terminate
                                 ? patience_of_preemption
                                 : enabled_at_ + time_to_start - loop().now();
    const duration left = std::min(allowed, rules_.timeout);
    if (left > duration::zero())
        static_cast<void>(co_await as_result(with_timeout(await_enrolment(), left)));
    if (has_any_enrolled_)
        static_cast<void>(co_await as_result(with_timeout(await_enrolment(), rules_.timeout)));
}

void guardian::check_job() const {
    if (const auto why = job_->obstacle(source_ && !restored_))
        throw error(errc::not_supported, *why);
    std::vector<int> missing;
    for (int rank = first_awaited_; rank < job_->size(); ++rank) {
        if (is_awaited(rank)) missing.push_back(rank);
    }
    if (!missing.empty()) {
        throw error(errc::not_supported,
                    fmt::format("{} did not call resume_point: the program is still setting up, "
                                "or has no points",
                                detail::name_ranks(missing)));
    }
}

void guardian::attempt::end(result<report> with) {
    if (!outcome) outcome = std::move(with);
    ended.notify_all();
}

task<report> guardian::checkpoint(checkpoint_request request) {
    check_targets(errc::invalid_argument, {job_->id(), request.timed.rank}, job_->size());
    if (request.then == afterwards::terminate && source_ && !restored_ && !job_->is_ending()) {
        // It has done nothing since that snapshot.
        const report same{source_->number, store_.path_of(source_->number), source_->size_bytes()};
        job_->preempt(fmt::format("the job was ended before it had resumed from {}", same.path));
        co_return same;
    }
    if (request.then == afterwards::terminate && current_ && current_->outcome &&
        current_->request.then == afterwards::stop && *current_->outcome) {
        // Its ranks have stood still since that one.
        const report same = current_->outcome->value();
        job_->preempt(fmt::format("the job was ended after a checkpoint to {}", same.path));
        co_return same;
    }
    // Preemption cannot come back later.
    while (current_ && request.then == afterwards::terminate && !request.is_shared)
        co_await idle_.wait();
    if (!current_) {
        current_ = std::make_shared<attempt>();
        current_->request = request;
        tasks_.spawn(see_through(current_));
    } else if (!request.is_shared || !current_->request.is_shared || progress().in > phase::entry) {
        throw error(errc::conflict, "a checkpoint is in progress");
    }
    const std::shared_ptr<attempt> awaited = current_;
    while (!awaited->outcome) co_await awaited->ended.wait();
    co_return awaited->outcome->value();
}

task<> guardian::see_through(std::shared_ptr<attempt> current) {
    co_await allow_for_set_up(current->request.then);
    while (source_ && !restored_ && have_all_enrolled() && !job_->is_over())
        co_await job_->changed().wait();
    const result<> taken = co_await as_result(take(*current));
    // A checkpoint that is refused during a restart must leave the restart's own.
    if (!source_ || restored_) procession_.reset();
    job_file_.reset();
    current_ = nullptr;
    idle_.notify_all();
    if (taken) co_return;
    const std::string text = current->outcome
                                 ? taken.error().what()
                                 : fmt::format("the checkpoint failed: {}", taken.error().what());
    if (current->outcome) warn(text);
    current->end(error(taken.code(), text, taken.error().peer()));
}

progress guardian::progress() const {
    return procession_ ? procession_->progress() : cr::progress{.ranks = job_->size()};
}

void guardian::warn(std::string_view text) const {
    loop().backend().write_log(fmt::format("sideband: {}\n", text));
}

}  // namespace sideband::cr
