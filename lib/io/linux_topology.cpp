#include "linux_calls.hpp"
#include "linux_host.hpp"

#ifdef SIDEBAND_HWLOC_LIBRARY

#include <hwloc.h>
#include <sched.h>

#include "shared_library.hpp"

#define SIDEBAND_HWLOC(function) hwloc.find<decltype(hwloc_##function)>("hwloc_" #function)

namespace sideband::io {

std::vector<std::vector<int>> linux_host::cpu_groups(cpu_group kind) {
    const shared_library hwloc("hwloc, which binding needs,", {SIDEBAND_HWLOC_LIBRARY},
                               RTLD_NOW | RTLD_LOCAL);
    hwloc_topology_t topology = nullptr;
    checked_call("cannot start hwloc",
                 [&, init = SIDEBAND_HWLOC(topology_init)] { return init(&topology); });
    const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(
        topology, SIDEBAND_HWLOC(topology_destroy));
    checked_call("hwloc cannot read this machine's layout",
                 [&, load = SIDEBAND_HWLOC(topology_load)] { return load(topology); });

    const auto object_at = SIDEBAND_HWLOC(get_obj_by_depth);
    const auto next_cpu = SIDEBAND_HWLOC(bitmap_next);
    const auto depth_of = SIDEBAND_HWLOC(get_type_depth);
    int depth = depth_of(topology, kind == cpu_group::core ? HWLOC_OBJ_CORE : HWLOC_OBJ_NUMANODE);
    if (depth == HWLOC_TYPE_DEPTH_UNKNOWN) depth = depth_of(topology, HWLOC_OBJ_PU);

    cpu_set_t allowed;
    checked_call("cannot read this process's CPUs",
                 [&] { return ::sched_getaffinity(0, sizeof allowed, &allowed); });
    std::vector<std::vector<int>> groups;
    for (unsigned index = 0; const hwloc_obj* each = object_at(topology, depth, index); ++index) {
        std::vector<int> cpus;
        for (int cpu = next_cpu(each->cpuset, -1); cpu >= 0; cpu = next_cpu(each->cpuset, cpu)) {
            if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
        }
        if (!cpus.empty()) groups.push_back(std::move(cpus));
    }
    return groups;
}

}  // namespace sideband::io

#else

std::vector<std::vector<int>> sideband::io::linux_host::cpu_groups(cpu_group /*kind*/) {
    throw error(errc::not_supported, "binding needs hwloc, and Sideband was built without it");
}

#endif
