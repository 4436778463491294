#include <algorithm>
#include <map>

#include <fmt/format.h>

#include <sideband/io/errand.hpp>
#include <sideband/launch/session.hpp>

#include "inbox.hpp"
#include "library.hpp"
#include "registration.hpp"

namespace sideband::pmi {
namespace openpmix {
namespace {

/// A request for a local rank's data, on its way through the library's thread and back.
struct data_request {
    std::string stem;
    pmix_status_t outcome = PMIX_SUCCESS;
    std::string bytes;
    bool has_ended = false;
};

class library_server final : public pmix_server {
public:
    library_server(head_client& head, std::string stem, std::string directory)
        : side_{&head, this, std::move(stem)},
          directory_(std::move(directory)),
          inbox_(loop().backend(), side_.namespace_stem),
          tasks_(loop()) {
        tasks_.spawn(run_postings());
        tasks_.spawn(follow_jobs());
    }

    ~library_server() override {
        tasks_.clear();
        for (auto& [id, job] : jobs_) {
            job.work.clear();
            if (job.is_registered()) deregister_job(namespace_of(side_.namespace_stem, id));
        }
    }

    task<io::address> admit(job_id job) override {
        if (jobs_.try_emplace(job, loop()).second) tasks_.spawn(settle(job));
        while (jobs_.contains(job) && !jobs_.at(job).server) co_await changed_.wait();
        if (!jobs_.contains(job)) throw error(errc::not_found, "its job has finished");
        co_return jobs_.at(job).server->value();
    }

    task<std::string> data_of(name rank) override {
        co_await admit(rank.job);
        const auto request = std::make_shared<data_request>();
        request->stem = side_.namespace_stem;
        auto lent = std::make_unique<std::shared_ptr<data_request>>(request);
        const pmix_proc_t owner = make_process(namespace_of(request->stem, rank.job), rank.rank);
        constexpr auto attempt = "OpenPMIx has no data of that rank";
        check(SIDEBAND_PMIX(server_dmodex_request)(&owner, on_data, lent.get()), attempt);
        static_cast<void>(
            lent.release());  // NOLINT(bugprone-unused-return-value): on_data frees it.
        while (!request->has_ended && jobs_.contains(rank.job)) co_await changed_.wait();
        check(request->has_ended ? request->outcome : PMIX_ERR_NOT_FOUND, attempt);
        co_return std::move(request->bytes);
    }

private:
    struct known_job {
        explicit known_job(io::loop& loop) noexcept : work(loop) {}

        [[nodiscard]] bool is_registered() const noexcept { return server && *server; }

        std::optional<result<io::address>> server;  ///< Empty while it is being registered.
        scope work;
    };

    /// On the library's thread.
    static void on_data(pmix_status_t outcome, char* data, std::size_t size, void* context) {
        const std::unique_ptr<std::shared_ptr<data_request>> lent(
            static_cast<std::shared_ptr<data_request>*>(context));
        const std::shared_ptr<data_request>& request = *lent;
        request->outcome = outcome;
        request->bytes.assign(data, data + size);
        inbox::post(request->stem,
                    {0, [request](const daemon_side& side) {
                         return static_cast<library_server*>(side.server)->end(request);
                     }});
    }

    task<> end(std::shared_ptr<data_request> request) {
        request->has_ended = true;
        co_return changed_.notify_all();
    }

    task<> settle(job_id job) {
        result<io::address> outcome = co_await as_result(enrol(job));
        jobs_.at(job).server.emplace(std::move(outcome));
        changed_.notify_all();
    }

    /// The library's calls wait for its thread, which may be waiting for bytes that our loop
    /// relays. So they are errands.
    task<io::address> enrol(job_id job) {
        const job_layout layout = co_await side_.head->layout_of(job);
        io::host& host = loop().backend().host();
        // Each rank's call has three ends in this process.
        host.reserve_descriptors(3 * static_cast<std::size_t>(count_here(layout)));
        const viewpoint here{own_number(), host.host_name(), directory_of(job)};
        host.make_directories(here.directory);
        start_server(here.host, directory_);
        io::errand<io::address> registering(loop(), [&](io::storage&, const io::recall&) {
            return register_job(namespace_of(side_.namespace_stem, job), layout, here);
        });
        co_return co_await registering.wait();
    }

    task<> forget(job_id job) {
        const bool was_registered = jobs_.extract(job).mapped().is_registered();
        changed_.notify_all();
        if (!was_registered) co_return;
        io::errand<> removing(loop(), [&](io::storage&, const io::recall&) {
            deregister_job(namespace_of(side_.namespace_stem, job));
        });
        co_await removing.wait();
        loop().backend().host().remove(directory_of(job));
    }

    /// The library must know the jobs that ours may connect to, wherever they run.
    task<> follow_jobs() {
        for (std::uint64_t known = 0;;) {
            // Any that is admitted later may be newer than the list.
            std::vector<job_id> earlier;
            for (const auto& [id, job] : jobs_) {
                if (job.server) earlier.push_back(id);
            }
            const result<job_list> listed =
                co_await as_result(side_.head->rpc().call(launch::head_name, watch_jobs{known}));
            if (!listed) co_return;
            known = listed->edition;
            for (const job_id each : earlier) {
                if (!std::ranges::binary_search(listed->jobs, each))
                    static_cast<void>(co_await as_result(forget(each)));
            }
            // A job's own ranks are told of a failure, when they call.
            for (const job_id each : listed->jobs)
                static_cast<void>(co_await as_result(admit(each)));
        }
    }

    task<> run_postings() {
        for (;;) {
            const std::vector<posting> arrived = co_await inbox_.next();
            for (const posting& each : arrived) {
                const auto job = jobs_.find(each.job);
                (job != jobs_.end() ? job->second.work : tasks_).spawn(each.begin(side_));
            }
        }
    }

    [[nodiscard]] std::ptrdiff_t count_here(const job_layout& layout) const {
        return std::ranges::count(layout.node_of, own_number(),
                                  [&](int node) { return layout.nodes[node].daemon; });
    }

    [[nodiscard]] std::string directory_of(job_id job) const {
        return fmt::format("{}/pmix-{}", directory_, job);
    }

    [[nodiscard]] int own_number() const noexcept { return side_.head->rpc().carrier().id().rank; }
    [[nodiscard]] io::loop& loop() const noexcept { return side_.head->loop(); }

    daemon_side side_;
    std::string directory_;
    inbox inbox_;
    condition changed_;
    std::map<job_id, known_job> jobs_;
    scope tasks_;
};

}  // namespace
}  // namespace openpmix

std::unique_ptr<pmix_server> make_pmix_server(head_client& head, std::string namespace_stem,
                                              std::string directory) {
    return std::make_unique<openpmix::library_server>(head, std::move(namespace_stem),
                                                      std::move(directory));
}

}  // namespace sideband::pmi
