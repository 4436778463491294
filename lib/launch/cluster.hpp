#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <sideband/core/mutex.hpp>

#include "host_pool.hpp"
#include "tree_root.hpp"

namespace sideband::launch {

/// The head's daemons: it places jobs on them, starts those that are needed, and carries orders
/// and requests to them. It opens nothing to the network until a job needs another host.
class cluster {
public:
    /// Where one job's ranks are.
    struct siting {
        std::vector<int> host_of;                  ///< By rank.
        std::map<int, std::vector<int>> ranks_on;  ///< By daemon.
        std::set<int> daemons;                     ///< Those that have not been lost.

        /// Those that were given the rank, or with `any_rank` any, whether or not they are lost.
        [[nodiscard]] std::set<int> daemons_of(int rank) const;
    };

    /// Throws `invalid_argument` unless the options make sense.
    cluster(oob::rpc& over, const session& own, launcher_options options);
    cluster(cluster&&) = delete;
    ~cluster();

    /// `react(daemon, why)` is called for each that is lost.
    void on_loss(std::function<void(int, const std::string&)> react) { react_ = std::move(react); }

    /// With `needs_slots`, it first starts the daemons that must tell theirs.
    task<std::vector<host_status>> hosts(bool needs_slots);
    [[nodiscard]] std::vector<std::string> host_names();

    /// Ends when each daemon of the job is ready to start it. Fails at once if one will not be.
    task<> prepare(prepare_ranks order);
    [[nodiscard]] const siting& siting_of(job_id job) const { return jobs_.at(job); }

    /// For `start_ranks`.
    [[nodiscard]] bool shares_machine(job_id job);

    /// Nothing more will be said about the job.
    void release(job_id job);

    template <class Notice>
    void tell(const std::set<int>& daemons, const Notice& notice, job_id audience = 0) {
        send(daemons, rpc_->pack_notice({runtime_job, any_rank}, notice), audience);
    }

    /// To all of the job's.
    template <class Notice>
    void tell(job_id job, const Notice& notice) {
        if (jobs_.contains(job)) tell(jobs_.at(job).daemons, notice, job);
    }

    /// Ends when each daemon that has some of `targets` has carried it out, or been lost.
    template <class Order>
    task<> ask(name targets, Order order) {
        return ask(daemons_of(targets), targets.rank == any_rank ? targets.job : 0,
                   std::move(order));
    }

    /// Brings to the head what `targets` on other hosts have written so far.
    task<> collect_output(name targets);

    /// Whether what this process says still counts. A lost daemon's last reports may come late.
    [[nodiscard]] bool is_heeded(name daemon) const noexcept;

    void forget_tool(name tool);

    /// Stops the other hosts' daemons; for a job, only if no other has used them.
    task<> stop(job_id only);

    task<> set_silence_expected(bool is_so);

private:
    struct inquiry {
        std::set<int> pending;
        std::optional<error> failure;
        bool needs_all = false;  ///< It fails if a daemon is lost.
    };

    template <class Order>
    task<> ask(std::set<int> daemons, job_id audience, Order order, bool needs_all = false) {
        if (daemons.empty()) co_return;
        const std::uint64_t ticket = ++last_ticket_;
        if (!jobs_.contains(audience)) audience = 0;
        tell(daemons, tracked<Order>{ticket, audience, std::move(order)}, audience);
        co_await await_reports(ticket, std::move(daemons), needs_all);
    }

    task<> await_reports(std::uint64_t ticket, std::set<int> daemons, bool needs_all);
    void send(const std::set<int>& daemons, buffer packed, job_id audience, bool is_last = false);
    [[nodiscard]] std::set<int> daemons_of(name targets) const;
    [[nodiscard]] std::optional<int> daemon_of(name process);
    void assign(job_id job, siting& site);
    void start_daemons(const std::set<int>& hosts);
    task<> learn_slots();
    void on_ready(int daemon, report_ready report);
    void on_lost(const report_lost& report);
    void bury(int daemon, const std::string& why);

    oob::rpc* rpc_;
    const session* session_;
    launcher_options options_;
    host_pool pool_;
    std::shared_ptr<tree_root> tree_;  ///< Null while no other host has a daemon.
    std::map<int, int> host_of_;       ///< By daemon, for those that live.
    std::optional<job_id> used_by_;    ///< `any_job` if by several.
    std::string last_loss_;
    std::map<job_id, siting> jobs_;
    std::uint64_t last_ticket_ = 0;
    std::map<std::uint64_t, std::weak_ptr<inquiry>> inquiries_;
    std::function<void(int, const std::string&)> react_;
    mutex stopping_;
    condition changed_;
};

}  // namespace sideband::launch
