#include "launched_job.hpp"

#include <csignal>

#include <fmt/format.h>

#include <sideband/core/combine.hpp>
#include <sideband/cr/store.hpp>

namespace sideband::cr {
namespace {

class launched_job final : public subject {
public:
    launched_job(launch::head& owner, job_id id, iof::client& streams)
        : head_(&owner), job_(owner.find(id)), streams_(&streams) {}

    [[nodiscard]] job_id id() const noexcept override { return job_->facts().id; }
    [[nodiscard]] int size() const noexcept override { return job_->facts().size; }
    [[nodiscard]] std::vector<program> programs() const override { return job_->spec().programs; }
    condition& changed() noexcept override { return job_->changed(); }
    [[nodiscard]] bool was_started() const noexcept override { return job_->was_started(); }
    [[nodiscard]] bool is_over() const noexcept override { return job_->is_finished(); }

    [[nodiscard]] bool is_ending() const noexcept override {
        return job_->was_ended() || job_->ledger().has_ended();
    }

    [[nodiscard]] bool has_finished(int rank) const override {
        const auto& end = job_->ledger().at(rank).end;
        return end && is_success(*end) && !job_->ranks().is_linked(rank);
    }

    [[nodiscard]] std::optional<std::string> obstacle(bool is_restoring) const override {
        for (const launch::departure& each : job_->ledger().departures()) {
            const auto& end = job_->ledger().at(each.rank).end;
            if (end && !is_success(*end)) return fmt::format("rank {} {}", each.rank, end->cause);
        }
        if (is_ending())
            return job_->was_ended() ? "the job is being ended" : "the job has finished";
        if (const std::optional<job_id> child = head_->living_child_of(id());
            child && !is_restoring)
            return fmt::format("job {}, which one of its ranks created, is still running", *child);
        return std::nullopt;
    }

    task<> check_hosts(host_check wanted) override {
        io::loop& loop = head_->parts().rpc->carrier().loop();
        const auto check = find_checkpointer(wanted.checkpointer).check_host;
        if (check != nullptr) wanted.environment = loop.backend().environment();
        std::vector<task<>> checks;
        for (const int daemon : head_->parts().daemons->siting_of(id()).daemons) {
            if (launch::daemon_name(daemon) != launch::head_name) {
                checks.push_back(check_other_host(daemon, wanted));
            } else if (check != nullptr) {
                checks.push_back(check(loop, wanted.environment));
            }
        }
        co_await when_all(checks);
    }

    void use_images(const image_plan& plan) override { job_->set_image(plan.text()); }

    task<std::vector<iof::output_mark>> mark_output() override {
        const name all{id(), any_rank};
        co_await streams_->drain_sources(all);
        co_await head_->parts().output->flush(all);
        std::vector<iof::output_mark> marks;
        for (name each{id(), 0}; each.rank < size(); ++each.rank)
            marks.push_back(head_->parts().output->mark_of(each));
        co_return marks;
    }

    void rewind_output(int rank, iof::output_mark to, bool had_finished) override {
        head_->parts().output->rewind({id(), rank}, to, had_finished);
    }

    task<> secure_output() override {
        return head_->parts().output->secure_records({id(), any_rank});
    }

    [[nodiscard]] job_id last_job() const noexcept override { return head_->last_job(); }
    void skip_jobs_to(job_id last) noexcept override { head_->skip_jobs_to(last); }

    [[nodiscard]] std::string host_of(int rank) const override {
        return job_->ledger().status_of(rank).host;
    }

    void set_process_id(int rank, int process) override { job_->set_process_id(rank, process); }
    task<> stop_ranks() override { return job_->signal(any_rank, SIGSTOP); }

    void preempt(std::string message) override {
        job_->abort(std::move(message), preempted_status);
    }

    task<> give_up(std::string message) override {
        job_->abort(std::move(message), 1);
        co_await job_->wait();
    }

private:
    static bool is_success(const rank_event& end) noexcept {
        return end.what == rank_event::kind::exited && end.value == 0;
    }

    task<> check_other_host(int daemon, const host_check& check) {
        const result<> seen =
            co_await as_result(head_->parts().rpc->call(launch::daemon_name(daemon), check));
        if (seen) co_return;
        const int rank = head_->parts().daemons->siting_of(id()).ranks_on.at(daemon).front();
        throw error(seen.code(), fmt::format("on {}: {}", host_of(rank), seen.error().what()));
    }

    launch::head* head_;
    std::shared_ptr<launch::supervised_job> job_;
    iof::client* streams_;
};

task<> check_own_host(io::loop& loop, host_check wanted) {
    co_await check_same_directory(loop, wanted.directory, wanted.token);
    const auto check = find_checkpointer(wanted.checkpointer).check_host;
    if (check != nullptr) co_await check(loop, wanted.environment);
}

}  // namespace

std::unique_ptr<subject> make_launched_job(launch::head& owner, job_id id, iof::client& streams) {
    return std::make_unique<launched_job>(owner, id, streams);
}

void serve_host_checks(oob::rpc& over) {
    over.serve<host_check>([&over](name /*head*/, host_check wanted) {
        return check_own_host(over.carrier().loop(), std::move(wanted));
    });
}

}  // namespace sideband::cr
