// The first byte chooses the grammar: a host list, a hostfile, an environment with a variable on
// each line, or a job file.

#include <set>

#include <fmt/format.h>

#include <sideband/core/text.hpp>
#include <sideband/launch/hosts.hpp>

#include "../../tools/job_file.hpp"
#include "target.hpp"

namespace fuzz {
namespace {

enum class grammar : std::uint8_t { list, file, environment, job_file };

using host_list = std::vector<sb::host_entry>;

/// Names and users become words of an agent's command line.
bool is_safe_word(std::string_view word) {
    const auto is_safe = [](char letter) {
        return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
               std::string_view("._-:%@").find(letter) != std::string_view::npos;
    };
    return !word.starts_with('-') && std::ranges::all_of(word, is_safe);
}

void check_placement(const host_list& hosts, sb::mapping order) {
    constexpr int size = 9;
    const auto placed = unless_refused([&] { return sb::map_ranks(hosts, size, order); });
    if (!placed) return;
    invariant(placed->size() == size, "each rank has a host");
    for (const int host : *placed) {
        const int most = hosts.at(host).max_slots;
        invariant(most == 0 || std::ranges::count(*placed, host) <= most, "max_slots holds");
    }
}

void check_hosts(const host_list& hosts) {
    invariant(!hosts.empty() && hosts.size() <= sb::max_hosts, "hosts are limited");
    // The rest would only slow the search.
    if (hosts.size() > 100) return;
    std::set<std::string_view> names;
    std::string list;
    host_list listed;
    for (const auto& [name, user, port, slots, max_slots] : hosts) {
        invariant(!name.empty() && is_safe_word(name) && is_safe_word(user), "words are safe");
        invariant(names.insert(name).second, "each host is given once");
        invariant(slots >= 0 && slots <= sb::max_job_size, "slots are limited");
        list += fmt::format("{}{}:{},", user.empty() ? "" : user + '@',
                            name.find(':') == name.npos ? name : '[' + name + ']',
                            slots == 0 ? "*" : std::to_string(slots));
        listed.push_back({.name = name, .user = user, .slots = slots});
    }
    invariant(sb::parse_host_list(list) == listed, "hosts read back as a list");
    check_placement(hosts, sb::mapping::slot);
    check_placement(hosts, sb::mapping::node);
}

host_list allocated_by(std::string_view text) {
    const std::vector<std::string_view> lines = sb::detail::split(text, '\n');
    // The node file's name stands for its contents.
    const auto read_file = [](std::string path) {
        std::ranges::replace(path, '/', '\n');
        return path;
    };
    host_list granted = sb::allocation_from(texts(lines.begin(), lines.end()), read_file);
    if (granted.empty()) throw sb::error(sb::errc::not_found, "there is no allocation");
    return granted;
}

bool run_job_file(std::string_view text) {
    const auto programs =
        unless_refused([&] { return sb::command::parse_job_file(text, "job", sb::program()); });
    if (!programs) return false;
    sb::job_spec spec;
    spec.programs = *programs;
    invariant(spec.checked_size() > 0, "a job file gives a job that can be run");
    return true;
}

bool run_hosts(std::string_view input) {
    script from(input);
    const auto chosen = static_cast<grammar>(from.number() % 4);
    const std::string_view text = from.rest();
    if (chosen == grammar::job_file) return run_job_file(text);
    const auto hosts = unless_refused([&] {
        if (chosen == grammar::list) return sb::parse_host_list(text);
        return chosen == grammar::file ? sb::parse_hostfile(text, "hosts") : allocated_by(text);
    });
    if (hosts) check_hosts(*hosts);
    return hosts.has_value();
}

texts host_seeds() {
    return {choice(grammar::list) + "a:4,me@b:*,r[0-1]n[01-03,7].x:2,[fd00::1%eth0]:8,fd00::2",
            choice(grammar::file) + "a slots=2 max_slots=4 # first\r\n/* b\n*/ c user=me port=22\n",
            choice(grammar::file) + "\xef\xbb\xbfn1:2 binding=user:0\nn2,n3 // Hydra\n",
            choice(grammar::file) + std::string("\xff\xfen\0\n\0", 6),
            choice(grammar::environment) +
                "SLURM_JOB_ID=1\nSLURM_JOB_NODELIST=n[1-3]\nSLURM_TASKS_PER_NODE=4(x2),1",
            choice(grammar::environment) + "PBS_JOBID=1\nPBS_NODEFILE=a/b/a",
            choice(grammar::job_file) +
                R"({"programs": [{"command": ["a", "\u00e9"], "count": 2, "env": {"A": "b"}},
                    /* next */ {"command": ["c"], "directory": "/"}]})"};
}

}  // namespace

target hosts_target() {
    return {"hosts",
            run_hosts,
            host_seeds,
            {"slots=", "max-slots=", "cpu=", "username=", ":auto", "/*", "*/", "(x", "1048576",
             "SLURM_JOB_CPUS_PER_NODE=", R"("count":)", R"("env":{})", "1e999", "null"}};
}

}  // namespace fuzz
