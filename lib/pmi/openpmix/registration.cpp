#include "registration.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include "library.hpp"

namespace sideband::pmi::openpmix {
namespace {

/// The library finds its own node by name, and may cut any at its first dot. So ours has its true
/// name, and the others their listed ones, made unlike it and each other.
std::vector<std::string> node_names(const job_layout& layout, const viewpoint& here) {
    std::set<std::string> taken{here.host.substr(0, here.host.find('.'))};
    std::vector<std::string> names;
    for (const job_layout::node& each : layout.nodes) {
        std::string& called =
            names.emplace_back(each.daemon == here.daemon ? here.host : each.host);
        if (each.daemon == here.daemon) continue;
        std::ranges::replace(called, '.', '-');
        while (!taken.insert(called).second) called += '+';
    }
    return names;
}

void describe_ranks(attributes& into, const job_layout& layout) {
    std::vector<int> placed(layout.nodes.size());
    for (int rank = 0; rank < std::ssize(layout.node_of); ++rank) {
        const int node = layout.node_of[rank];
        const std::size_t before = into.size();
        into.add_rank(PMIX_RANK, rank);
        into.add_number(PMIX_APPNUM, layout.program_of(rank));
        into.add_number(PMIX_NODEID, node);
        into.add_short(PMIX_LOCAL_RANK, placed[node]);
        into.add_short(PMIX_NODE_RANK, placed[node]++);
        into.nest(PMIX_PROC_DATA, before);
    }
}

}  // namespace

io::address register_job(const std::string& job_namespace, const job_layout& layout,
                         const viewpoint& here) {
    const auto size = static_cast<int>(layout.node_of.size());
    std::vector<std::vector<int>> ranks_on(layout.nodes.size());
    for (int rank = 0; rank < size; ++rank) ranks_on[layout.node_of[rank]].push_back(rank);
    std::vector<int> local;
    std::vector<std::string> rank_lists;
    for (std::size_t node = 0; node < ranks_on.size(); ++node) {
        if (layout.nodes[node].daemon == here.daemon) local = ranks_on[node];
        rank_lists.push_back(fmt::to_string(fmt::join(ranks_on[node], ",")));
    }

    attributes facts;
    facts.add_text(PMIX_JOBID, job_namespace);
    facts.add_number(PMIX_JOB_SIZE, size);
    facts.add_number(PMIX_MAX_PROCS, layout.universe_size);
    facts.add_number(PMIX_UNIV_SIZE, layout.universe_size);
    facts.add_number(PMIX_JOB_NUM_APPS, static_cast<int>(layout.counts.size()));
    facts.add_text(PMIX_NODE_MAP, fmt::to_string(fmt::join(node_names(layout, here), ",")));
    facts.add_text(PMIX_PROC_MAP, fmt::to_string(fmt::join(rank_lists, ";")));
    facts.add_text(PMIX_TMPDIR, here.directory);
    facts.add_text(PMIX_NSDIR, here.directory);
    facts.add_flag(PMIX_TDIR_RMCLEAN);
    describe_ranks(facts, layout);

    constexpr auto attempt = "OpenPMIx refuses the job";
    pmix_proc_t process = make_process(job_namespace, 0);
    check(SIDEBAND_PMIX(server_register_nspace)(process.nspace, static_cast<int>(local.size()),
                                                facts.data(), facts.size(), nullptr, nullptr),
          attempt);
    for (const int rank : local) {
        process.rank = rank;
        check(SIDEBAND_PMIX(server_register_client)(&process, ::geteuid(), ::getegid(), nullptr,
                                                    nullptr, nullptr),
              attempt);
    }
    return local.empty() ? io::address() : server_address(process);
}

void deregister_job(const std::string& job_namespace) {
    SIDEBAND_PMIX(server_deregister_nspace)(make_process(job_namespace, 0).nspace, nullptr,
                                            nullptr);
}

}  // namespace sideband::pmi::openpmix
