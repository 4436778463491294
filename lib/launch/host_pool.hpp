#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include <sideband/launch/job_spec.hpp>
#include <sideband/launch/launcher_options.hpp>

namespace sideband::launch {

/// A launcher's hosts, and how busy each is. It does no I/O.
class host_pool {
public:
    struct record {
        host_entry host;
        host_status::stage state = host_status::stage::idle;
        bool failed_to_start = false;
        std::optional<int> daemon;  ///< 0 for the head's own host.
        int ranks = 0;              ///< Of the jobs that have not finished.
        std::string machine;        ///< What it calls itself, once it is ready.
    };

    /// Throws `invalid_argument` for a host that an agent could mistake for an option.
    host_pool(std::vector<host_entry> hosts, const std::string& own_name, int own_cpus);

    [[nodiscard]] std::vector<record>& all() noexcept { return hosts_; }
    [[nodiscard]] record& at(int index) { return hosts_.at(static_cast<std::size_t>(index)); }
    [[nodiscard]] bool has_other_hosts() const noexcept;

    /// Those whose slots only their daemons can tell.
    [[nodiscard]] std::set<int> of_unknown_size() const;

    /// Gives each rank's host, among those that are not lost. A job that fits in the slots that
    /// other jobs leave free goes there.
    [[nodiscard]] std::vector<int> map(const job_spec& spec) const;

private:
    std::vector<record> hosts_;
};

}  // namespace sideband::launch
