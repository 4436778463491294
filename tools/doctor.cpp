#include "doctor.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <sideband/cr/criu.hpp>
#include <sideband/oob/allowed_interfaces.hpp>
#include <sideband/pmi/support.hpp>
#include <sideband/sideband.hpp>

#include "commands.hpp"
#include "json_text.hpp"

namespace sideband::command {
namespace {

using verdict = finding::verdict;

/// For each check that waits on another program.
constexpr duration check_time_limit = std::chrono::seconds(30);

std::string_view way_to_ring(std::error_code refusal) {
    if (refusal == std::errc::operation_not_permitted) {
        return "set the sysctl kernel.io_uring_disabled to 0, and allow the io_uring calls in a "
               "container's seccomp profile";
    }
    if (refusal == std::errc::not_enough_memory) return "raise the limit on locked memory";
    return "use a recent kernel that is built with it";
}

finding examine_backend(io::backend& backend, bool insists_on_ring) {
    utsname system{};
    ::uname(&system);
    const std::string in_use = fmt::format("{} on Linux {}", backend.name(), system.release);
    const std::error_code refusal = backend.ring_refusal();
    if (!refusal) return {"backend", verdict::ok, in_use};
    return {"backend", insists_on_ring ? verdict::broken : verdict::lacking,
            fmt::format("{}, since io_uring was refused: {}", in_use, refusal.message()),
            fmt::format("{}. For io_uring, {}.",
                        insists_on_ring ? "Unset SIDEBAND_BACKEND, to allow epoll"
                                        : "Everything works on epoll",
                        way_to_ring(refusal))};
}

task<> run_trial_job(io::loop& loop) {
    launcher head(loop);
    const job_spec spec(program("/proc/self/exe", "--version"));
    const job trial = co_await head.launch(spec);
    const job_result outcome = co_await trial.wait();
    co_await head.shutdown();
    if (outcome.status != 0) throw error(errc::not_supported, outcome.message);
}

task<finding> examine_launch(io::loop& loop) {
    const result<> ran = co_await as_result(with_timeout(run_trial_job(loop), check_time_limit));
    if (ran) co_return {"launch", verdict::ok, "a trial job ran"};
    co_return {"launch", verdict::broken, ran.error().what(),
               "A job needs /proc, room under the limits, and a directory with a short path to "
               "write in: SIDEBAND_RUNTIME_DIR names it."};
}

finding examine_interfaces(io::loop& loop) {
    const std::vector<io::interface> allowed =
        oob::allowed_interfaces(loop.backend(), loop.settings());
    std::vector<std::string> names;
    names.reserve(allowed.size());
    for (const io::interface& each : allowed) {
        const std::string with_port = to_string(each.address);
        names.push_back(each.name + ' ' + with_port.substr(0, with_port.rfind(':')));
    }
    const std::string list = allowed.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "));
    if (!allowed.empty() && !allowed.front().address.is_loopback())
        return {"interfaces", verdict::ok, list};
    return {"interfaces", verdict::lacking, list,
            "Other hosts cannot reach this one. Bring up an interface, or let one past "
            "SIDEBAND_INTERFACE_INCLUDE and SIDEBAND_INTERFACE_EXCLUDE."};
}

finding examine_binding(io::host& host) {
    try {
        return {"binding", verdict::ok,
                fmt::format("hwloc finds cores: {}, NUMA nodes: {}",
                            host.cpu_groups(io::cpu_group::core).size(),
                            host.cpu_groups(io::cpu_group::numa).size())};
    } catch (const error& failure) {
        return {"binding", verdict::lacking, failure.what(),
                "For --bind-to, install hwloc 2, and build Sideband with -Dhwloc=enabled."};
    }
}

finding examine_open_mpi() {
    try {
        return {"Open MPI", verdict::ok, "through " + pmi::pmix_version()};
    } catch (const error& failure) {
        return {"Open MPI", verdict::lacking, failure.what(),
                "Only Open MPI programs need OpenPMIx: install 4.1 or later on every host, "
                "and build Sideband with -Dpmix=enabled."};
    }
}

task<finding> examine_criu(io::loop& loop) {
    const std::string criu = cr::chosen_criu(loop);
    const result<> works =
        co_await as_result(with_timeout(cr::check_criu(loop, criu), check_time_limit));
    if (works) co_return {"CRIU", verdict::ok, criu + " passes its own check"};
    co_return {"CRIU", verdict::lacking, works.error().what(),
               "Only --checkpointer criu needs it: run as root, with CRIU 4.2 or later."};
}

std::string_view verdict_name(verdict state) {
    constexpr std::array names{"ok", "lacking", "broken"};
    return names.at(static_cast<std::size_t>(state));
}

std::string findings_table(const std::vector<finding>& all) {
    constexpr auto row = "{:<14} {:<8} {}\n";
    std::string table;
    for (const finding& each : all) {
        table += fmt::format(row, each.topic, verdict_name(each.state), each.detail);
        if (!each.advice.empty()) table += fmt::format(row, "", "", each.advice);
    }
    return table;
}

std::string findings_as_json(const std::vector<finding>& all) {
    auto list = nlohmann::ordered_json::array();
    for (const finding& each : all) {
        nlohmann::ordered_json entry{
            {"topic", each.topic}, {"state", verdict_name(each.state)}, {"detail", each.detail}};
        if (!each.advice.empty()) entry["advice"] = each.advice;
        list.push_back(std::move(entry));
    }
    return json_text(list);
}

task<int> examine_host(io::loop& loop, doctor_options chosen, bool insists_on_ring) {
    std::vector<finding> all = examine_limits(loop.backend());
    all.insert(all.begin(), examine_backend(loop.backend(), insists_on_ring));
    all.push_back(co_await examine_launch(loop));
    all.push_back(examine_interfaces(loop));
    all.push_back(examine_binding(loop.backend().host()));
    all.push_back({"MPICH", verdict::ok, "through PMI-1, which is built in"});
    all.push_back(examine_open_mpi());
    all.push_back(co_await examine_criu(loop));
    const std::string report = chosen.as_json ? findings_as_json(all) : findings_table(all);
    co_await print(loop, STDOUT_FILENO, report);
    co_return std::ranges::count(all, verdict::broken, &finding::state) == 0 ? 0 : 1;
}

}  // namespace

int doctor(doctor_options chosen) {
    // A refused ring is to be reported, even where the settings make it fatal.
    settings lenient;
    const char* const wanted = std::getenv(lenient.backend.variable().c_str());
    const bool insists_on_ring = wanted != nullptr && wanted == std::string_view("io_uring");
    if (insists_on_ring) lenient.backend = backend_choice::automatic;
    io::loop loop(lenient);
    return loop.run(examine_host(loop, chosen, insists_on_ring));
}

}  // namespace sideband::command
