// Counts the words of some files, with rank 0 handing them out to the others:
//
//     sideband run -n 4 ./word_count FILE...
//
// It is restartable: with --checkpoint-dir, a restart counts only the files that were not yet done.

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdint>
#include <fstream>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include <fmt/core.h>

#include <sideband/sideband.hpp>

namespace sb = sideband;

namespace {

constexpr sb::tag assignment{1};  // A path, or nothing when the work is done.
constexpr sb::tag report{2};      // The counts for the last path, which also asks for the next.

using counts = std::map<std::string, std::uint64_t>;

counts count_words(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    counts found;
    std::string word;
    for (bool more = true; more;) {
        const int letter = file.get();
        more = file.good();
        // Bytes past ASCII are taken for letters, which keeps UTF-8 words whole.
        if (std::isalpha(letter) != 0 || letter >= 0x80) {
            word += static_cast<char>(std::tolower(letter));
        } else if (!word.empty()) {
            ++found[std::exchange(word, {})];
        }
    }
    if (!file.eof() || file.bad()) throw sb::system_failure(errno, "cannot read " + path);
    return found;
}

/// A worker that is waiting for a path has no state, and the messages on their way are saved for
/// it.
sb::task<> work(sb::node& self) {
    const sb::name manager = self.peer(0);
    auto assignments = self.recv_persistent(manager, assignment);
    const sb::cr::start how = co_await self.cr().resume_point();
    if (how == sb::cr::start::fresh) co_await self.send(manager, report, sb::pack(counts()));
    for (;;) {
        const sb::message next = co_await self.cr().quiesce_point(assignments.next());
        const auto path = sb::unpack<std::optional<std::string>>(next);
        if (!path) co_return;
        co_await self.send(manager, report, sb::pack(count_words(*path)));
    }
}

sb::task<counts> manage(sb::node& self, std::vector<std::string> paths) {
    counts total;
    int working = self.size() - 1;
    self.cr().protect("total", total);
    self.cr().protect("paths", paths);
    self.cr().protect("working", working);
    co_await self.cr().resume_point();

    const auto add = [&](const counts& found) {
        for (const auto& [word, count] : found) total[word] += count;
    };
    auto reports = self.recv_persistent(sb::any_peer, report);
    while (working > 0) {
        const sb::message done = co_await self.cr().quiesce_point(reports.next());
        add(sb::unpack<counts>(done));
        std::optional<std::string> next;
        if (paths.empty()) {
            --working;
        } else {
            next = paths.back();
            paths.pop_back();
        }
        co_await self.send(done.source(), assignment, sb::pack(next));
    }
    // Anything is left only if there are no workers.
    for (; !paths.empty(); paths.pop_back()) {
        co_await self.cr().quiesce_point();
        add(count_words(paths.back()));
    }
    co_return total;
}

sb::task<> word_count(sb::node& self, const std::vector<std::string>& paths) {
    if (self.rank() != 0) co_return co_await work(self);
    const counts total = co_await manage(self, paths);

    std::vector<std::pair<std::string, std::uint64_t>> ranking(total.begin(), total.end());
    std::ranges::sort(ranking, [](const auto& a, const auto& b) {
        return std::tie(b.second, a.first) < std::tie(a.second, b.first);
    });
    std::uint64_t words = 0;
    for (const auto& [word, count] : ranking) words += count;
    fmt::print("{} words, {} different, in {} files\n", words, total.size(), paths.size());
    ranking.resize(std::min<std::size_t>(ranking.size(), 10));
    for (const auto& [word, count] : ranking) fmt::print("{:8} {}\n", count, word);
}

}  // namespace

int main(int argc, char** argv) {
    return sb::run(word_count, std::vector<std::string>(argv + 1, argv + argc));
}
