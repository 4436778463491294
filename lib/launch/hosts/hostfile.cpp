#include <algorithm>
#include <unordered_set>

#include <fmt/format.h>

#include <sideband/core/text.hpp>
#include <sideband/launch/job_spec.hpp>

#include "host_names.hpp"
#include "host_tally.hpp"

namespace sideband::launch {
namespace {

/// Removes from `rest`, and gives, what comes before one of `stops`. Blanks after it go too.
std::string_view take_until(std::string_view& rest, std::string_view stops) {
    const std::string_view taken = rest.substr(0, rest.find_first_of(stops));
    rest = detail::trim(rest.substr(taken.size()));
    return taken;
}

/// What follows the hosts on a line. Each is empty or 0 if it is not given.
struct line_options {
    explicit line_options(std::string_view rest) {
        while (!rest.empty()) {
            const std::string_view key = take_until(rest, " \t=");
            if (!rest.starts_with('=')) {
                refuse_hosts(fmt::format(
                    "unexpected {}: a line has one host, and then options such as slots=4",
                    excerpt(key)));
            }
            rest = detail::trim(rest.substr(1));
            set(key, take_until(rest, " \t"));
        }
    }

    void set(std::string_view key, std::string_view value) {
        const auto set_once = [key]<class T>(T& option, T given) {
            if (option != T{}) refuse_hosts(fmt::format("{} is given twice", key));
            option = std::move(given);
        };
        if (key == "slots" || key == "cpu" || key == "count") {
            set_once(slots, parse_count(value, key, max_job_size));
        } else if (key == "max_slots" || key == "max-slots") {
            set_once(max_slots, parse_count(value, key, max_job_size));
        } else if (key == "port") {
            set_once(port, parse_count(value, key, 65535));
        } else if (key == "user" || key == "username") {
            set_once(user, checked_user(value));
        } else if (key != "binding") {  // Hydra's. Ours is an option of the whole job.
            refuse_hosts(
                fmt::format("unknown option {}: expected slots, max_slots, port, user or binding",
                            excerpt(key)));
        }
    }

    std::string user;
    int slots = 0;
    int max_slots = 0;
    int port = 0;
};

class hostfile_reader {
public:
    void read(std::string_view line) {
        const std::string bare = without_comments(line);
        std::string_view rest = detail::trim(bare);
        const std::string_view hosts = take_until(rest, " \t");
        const line_options options(rest);
        for (const std::string_view each : split_hosts(hosts)) {
            host_mention mention(each);
            is_hydras_ = is_hydras_ || mention.slots.has_value();
            apply(options, mention);
            tally_.add(mention);
        }
    }

    std::vector<host_entry> finish() && {
        if (in_comment_) refuse_hosts("a comment has a '/*' with no '*/'");
        // The two grammars differ over a host with no count: Hydra gives it one slot.
        return std::move(tally_).finish(is_hydras_ ? 1 : 0);
    }

private:
    std::string without_comments(std::string_view line) {
        std::string kept;
        while (!line.empty()) {
            if (line.starts_with(in_comment_ ? "*/" : "/*")) {
                in_comment_ = !in_comment_;
                kept += ' ';
                line.remove_prefix(2);
                continue;
            }
            if (!in_comment_ && (line.starts_with('#') || line.starts_with("//"))) break;
            if (!in_comment_) kept += line.front();
            line.remove_prefix(1);
        }
        return kept;
    }

    void apply(const line_options& options, host_mention& mention) {
        if (!options.user.empty() && !mention.user.empty()) refuse_hosts("the user is given twice");
        if (!options.user.empty()) mention.user = options.user;
        mention.port = options.port;
        mention.max_slots = options.max_slots;
        if (options.slots == 0) return;
        for (const std::string& host : mention.names) {
            if (mention.slots || !given_slots_.insert(host).second)
                refuse_hosts(fmt::format("the slots of {} are given twice", host));
        }
        mention.slots = options.slots;
    }

    host_tally tally_;
    std::unordered_set<std::string> given_slots_;
    bool in_comment_ = false;
    bool is_hydras_ = false;
};

}  // namespace
}  // namespace sideband::launch

std::vector<sideband::host_entry> sideband::parse_hostfile(std::string_view text,
                                                           std::string_view file_name) {
    const std::string decoded = launch::parse_at(file_name, [&] { return detail::as_utf8(text); });
    launch::hostfile_reader reader;
    std::string_view rest = decoded;
    for (int number = 1; !rest.empty(); ++number) {
        const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
        launch::parse_at(fmt::format("{}:{}", file_name, number), [&] { reader.read(line); });
        rest.remove_prefix(line.size());
        rest.remove_prefix(rest.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, rest.size()));
    }
    return launch::parse_at(file_name, [&] { return std::move(reader).finish(); });
}
