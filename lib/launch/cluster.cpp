#include "cluster.hpp"

#include <algorithm>

#include "../core/checks.hpp"

namespace sideband::launch {
namespace {

using host_stage = host_status::stage;

void check_options(const launcher_options& options) {
    require(options.fan_out > 0, "the fan-out must be at least 1");
    require(options.heartbeat_timeout >= std::chrono::milliseconds(100),
            "the heartbeat timeout must be at least 100ms");
    require(!options.start_timeout || *options.start_timeout > duration::zero(),
            "the start timeout must be more than 0");
    require(!options.daemon_program.empty() && !options.daemon_program.starts_with('-'),
            "the daemon's program needs a name, which cannot start with '-'");
}

tree_rules rules_from(const launcher_options& options, io::loop& loop) {
    constexpr duration least_start_timeout = std::chrono::seconds(5);
    tree_rules rules{.agent = options.agent,
                     .default_agent = choose_agent(loop.backend().environment()),
                     .daemon_program = options.daemon_program,
                     .directory = loop.backend().host().current_directory(),
                     .heartbeat_timeout = options.heartbeat_timeout,
                     .start_timeout = options.start_timeout.value_or(
                         std::max(options.heartbeat_timeout, least_start_timeout))};
    for (const any_setting* each : loop.settings().all()) {
        if (each->is_set()) rules.settings.emplace_back(each->name(), each->text());
    }
    return rules;
}

}  // namespace

cluster::cluster(oob::rpc& over, const session& own, launcher_options options)
    : rpc_(&over),
      session_(&own),
      options_(std::move(options)),
      pool_(std::move(options_.hosts), over.carrier().loop().backend().host().host_name(),
            over.carrier().loop().backend().host().cpu_count()) {
    check_options(options_);
    over.serve<report_ready>([this](name from, report_ready report) {
        if (is_heeded(from) && from != head_name) on_ready(from.rank, std::move(report));
    });
    over.serve<report_lost>([this](name from, const report_lost& report) {
        if (is_heeded(from) && host_of_.contains(report.daemon)) on_lost(report);
    });
    over.serve<report_done>([this](name from, const report_done& report) {
        const auto found = inquiries_.find(report.ticket);
        const auto open = found == inquiries_.end() ? nullptr : found->second.lock();
        if (!open || open->pending.erase(from.rank) == 0) return;
        if (report.failure && !open->failure) open->failure = report.failure->to_error();
        if (open->failure || open->pending.empty()) changed_.notify_all();
    });
    over.use_tunnel([this](name destination, buffer& packed, bool /*is_awaited*/) {
        const int daemon = tree_ ? daemon_of(destination).value_or(0) : 0;
        if (daemon != 0) send({daemon}, std::move(packed), 0);
        return daemon != 0;
    });
}

cluster::~cluster() {
    rpc_->stop_serving();
    rpc_->use_tunnel({});
}

bool cluster::is_heeded(name daemon) const noexcept {
    return daemon == head_name || (daemon.job == runtime_job && host_of_.contains(daemon.rank));
}

/// Empty unless a daemon that lives leads to it.
std::optional<int> cluster::daemon_of(name process) {
    if (process.job == runtime_job)
        return is_heeded(process) ? std::optional(process.rank) : std::nullopt;
    if (const auto job = jobs_.find(process.job); job != jobs_.end()) {
        const std::vector<int>& host_of = job->second.host_of;
        if (process.rank < 0 || process.rank >= std::ssize(host_of)) return std::nullopt;
        return pool_.at(host_of[static_cast<std::size_t>(process.rank)]).daemon;
    }
    const auto tool = tree_->tools().find(process);
    return tool == tree_->tools().end() ? std::nullopt : std::optional(tool->second);
}

std::set<int> cluster::siting::daemons_of(int rank) const {
    std::set<int> found;
    for (const auto& [daemon, ranks] : ranks_on) {
        if (rank == any_rank || std::ranges::binary_search(ranks, rank)) found.insert(daemon);
    }
    return found;
}

std::set<int> cluster::daemons_of(name targets) const {
    std::set<int> found;
    for (const auto& [id, job] : jobs_) {
        if (targets.job != any_job && targets.job != id) continue;
        for (const int daemon : job.daemons_of(targets.rank)) {
            if (job.daemons.contains(daemon)) found.insert(daemon);
        }
    }
    return found;
}

void cluster::send(const std::set<int>& daemons, buffer packed, job_id audience, bool is_last) {
    if (daemons.contains(0)) rpc_->accept(buffer(packed.bytes()));
    if (!tree_) return;
    parcel sent = parcel::holding(shared_bytes(std::move(packed)));
    sent.audience = audience;
    sent.ends_audience = is_last;
    tree_->send(daemons, std::move(sent));
}

task<> cluster::await_reports(std::uint64_t ticket, std::set<int> daemons, bool needs_all) {
    std::erase_if(inquiries_, [](const auto& each) { return each.second.expired(); });
    const auto open = std::make_shared<inquiry>();
    open->pending = std::move(daemons);
    open->needs_all = needs_all;
    inquiries_[ticket] = open;
    while (!open->failure && !open->pending.empty()) co_await changed_.wait();
    if (open->failure) throw error(*open->failure);
}

task<> cluster::collect_output(name targets) {
    std::set<int> others = daemons_of(targets);
    others.erase(0);
    return ask(std::move(others), targets.rank == any_rank ? targets.job : 0,
               drain_output{targets});
}

void cluster::forget_tool(name tool) {
    if (tree_) tree_->tools().erase(tool);
}

task<std::vector<host_status>> cluster::hosts(bool needs_slots) {
    if (needs_slots) co_await learn_slots();
    std::vector<host_status> rows;
    for (const host_pool::record& each : pool_.all())
        rows.push_back({each.host, each.state, each.failed_to_start});
    co_return rows;
}

std::vector<std::string> cluster::host_names() {
    std::vector<std::string> names;
    for (const host_pool::record& each : pool_.all()) names.push_back(each.host.name);
    return names;
}

void cluster::start_daemons(const std::set<int>& hosts) {
    std::vector<int> idle;
    std::vector<host_entry> entries;
    for (const int each : hosts) {
        if (pool_.at(each).state != host_stage::idle) continue;
        idle.push_back(each);
        entries.push_back(pool_.at(each).host);
    }
    if (idle.empty()) return;
    if (!tree_) {
        tree_ = std::make_shared<tree_root>(
            *rpc_, *session_, rules_from(options_, rpc_->carrier().loop()), options_.fan_out);
    }
    const std::vector<int> numbers = tree_->grow(entries);
    for (std::size_t i = 0; i < idle.size(); ++i) {
        pool_.at(idle[i]).state = host_stage::starting;
        pool_.at(idle[i]).failed_to_start = false;
        pool_.at(idle[i]).daemon = numbers[i];
        host_of_[numbers[i]] = idle[i];
    }
}

task<> cluster::learn_slots() {
    start_daemons(pool_.of_unknown_size());
    for (std::set<int> left = pool_.of_unknown_size(); !left.empty();
         left = pool_.of_unknown_size()) {
        if (std::ranges::any_of(left, [this](int each) { return !pool_.at(each).daemon; }))
            throw error(errc::unreachable, last_loss_);
        co_await changed_.wait();
    }
}

task<> cluster::prepare(prepare_ranks order) {
    const job_id id = order.job;
    if (order.order.spec.per_host == 0 && pool_.all().size() > 1) co_await learn_slots();
    siting site{.host_of = pool_.map(order.order.spec)};
    start_daemons({site.host_of.begin(), site.host_of.end()});
    for (std::size_t rank = 0; rank < site.host_of.size(); ++rank) {
        host_pool::record& place = pool_.at(site.host_of[rank]);
        ++place.ranks;
        site.ranks_on[place.daemon.value()].push_back(static_cast<int>(rank));
    }
    assign(id, site);
    if (*site.daemons.rbegin() != 0) used_by_ = used_by_ ? any_job : id;

    const siting& placed = jobs_[id] = std::move(site);
    task<> asking = ask(placed.daemons, id, std::move(order), true);
    const result<> prepared = co_await as_result(std::move(asking));
    if (prepared && placed.daemons.size() == placed.ranks_on.size()) co_return;
    tell(id, tracked<end_ranks>{.order = {{id, any_rank}}});
    prepared.throw_if_failed();
    throw error(errc::unreachable, last_loss_);
}

void cluster::assign(job_id job, siting& site) {
    const bool names_hosts = pool_.has_other_hosts();
    const host_pool::record& first = pool_.at(site.host_of.front());
    assign_ranks share{.job = job,
                       .host_count = static_cast<int>(site.ranks_on.size()),
                       .first_host = first.daemon == 0 ? first.machine : first.host.name};
    for (const int host : site.host_of) {
        const int daemon = pool_.at(host).daemon.value();
        if (!site.daemons.insert(daemon).second) continue;
        share.ranks = site.ranks_on.at(daemon);
        if (names_hosts) share.host = pool_.at(host).host.name;
        tell(std::set{daemon}, share);
        ++share.host_number;
    }
}

bool cluster::shares_machine(job_id job) {
    const siting& site = jobs_.at(job);
    std::set<std::string_view> machines;
    for (const auto& [daemon, ranks] : site.ranks_on)
        machines.insert(pool_.at(site.host_of[static_cast<std::size_t>(ranks.front())]).machine);
    return machines.size() < site.ranks_on.size();
}

void cluster::release(job_id job) {
    const auto found = jobs_.extract(job);
    if (!found) return;
    for (const int host : found.mapped().host_of) --pool_.at(host).ranks;
    send(found.mapped().daemons, rpc_->pack_notice({runtime_job, any_rank}, forget_ranks{job}), job,
         true);
}

void cluster::on_ready(int daemon, report_ready report) {
    tree_->record_ready(daemon, std::move(report.own));
    host_pool::record& place = pool_.at(host_of_.at(daemon));
    place.state = host_stage::ready;
    place.machine = std::move(report.machine);
    if (place.host.slots != 0) return;
    place.host.slots = std::max(report.cpus, 1);
    changed_.notify_all();
}

void cluster::on_lost(const report_lost& report) {
    rpc_->carrier().loop().log(layer::launch, log_level::warn, "{}", report.why);
    if (const auto found = host_of_.find(report.daemon); found != host_of_.end()) {
        host_pool::record& place = pool_.at(found->second);
        place.failed_to_start = place.state == host_stage::starting;
    }
    for (const int each : tree_->remove(report.daemon)) bury(each, report.why);
}

void cluster::bury(int daemon, const std::string& why) {
    host_pool::record& place = pool_.at(host_of_.extract(daemon).mapped());
    // One that never started is tried again by the next job.
    place.state = place.state == host_stage::ready ? host_stage::lost : host_stage::idle;
    place.daemon.reset();
    last_loss_ = why;

    const error cause(errc::peer_lost, why);
    rpc_->forsake(daemon_name(daemon), cause);
    std::erase_if(tree_->tools(), [&](const auto& each) {
        if (each.second == daemon) rpc_->forsake(each.first, cause);
        return each.second == daemon;
    });
    for (auto& [id, job] : jobs_) {
        if (job.daemons.erase(daemon) == 0) continue;
        for (const int rank : job.ranks_on.at(daemon)) rpc_->forsake({id, rank}, cause);
    }
    for (const auto& [ticket, each] : inquiries_) {
        const auto open = each.lock();
        if (open && open->pending.erase(daemon) != 0 && open->needs_all && !open->failure)
            open->failure = error(errc::unreachable, why);
    }
    changed_.notify_all();
    react_(daemon, why);
}

task<> cluster::stop(job_id only) {
    const mutex::guard turn = co_await stopping_.lock();
    if (!tree_ || (only != any_job && used_by_ != only)) co_return;
    while (!host_of_.empty()) bury(host_of_.begin()->first, "the launcher was shut down");
    for (host_pool::record& each : pool_.all()) {
        if (!each.daemon) each.state = host_stage::idle;
    }
    used_by_.reset();
    const std::shared_ptr<tree_root> leaving = std::exchange(tree_, nullptr);
    leaving->children().dismiss();
    co_await shield(leaving->children().await_departures());
}

task<> cluster::set_silence_expected(bool is_so) {
    if (const std::shared_ptr<tree_root> tree = tree_)
        co_await tree->children().set_silence_expected(is_so);
}

}  // namespace sideband::launch
