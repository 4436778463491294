#pragma once

#include "../launch/scenario.hpp"

/// The work of the soak. All of it is checked, and a miss throws.
namespace scenario {

/// Messages of many sizes between all ranks, collectives, the modex and the registry. It has
/// points.
sb::task<> exchange(sb::node& self, int round);

/// Runs jobs that succeed, fail, are killed, are ended, cannot start and are never started.
sb::task<> run_jobs(sb::launcher& launcher);

/// Runs this program as a job, and talks to its ranks; `meet_parent` is their side.
sb::task<> meet_children(sb::node& self, int round);
sb::task<> meet_parent(sb::node& self, sb::name parent);

/// Opens what a tool can, and dies holding it.
sb::task<> die_untidily(sb::launcher& launcher);

}  // namespace scenario
