// Runs each target on its seeds, and on the inputs that once made it fail: the files of the given
// folder whose names are the target's, a dash, and anything.

#include <filesystem>
#include <fstream>
#include <iterator>

#include <fmt/format.h>

#include "target.hpp"

int main(int count, char** arguments) {
    fuzz::invariant(count == 2, "the folder of failures is given");
    const std::vector<fuzz::target> targets = fuzz::all_targets();
    for (const fuzz::target& each : targets) {
        for (int number = 0; const std::string& seed : each.seeds()) {
            fmt::print(stderr, "{} seed-{}\n", each.name, ++number);
            fuzz::invariant(each.run(seed), "a seed is well formed");
        }
    }
    for (const auto& kept : std::filesystem::directory_iterator(arguments[1])) {
        const std::string name = kept.path().filename();
        fmt::print(stderr, "{}\n", name);
        const auto owner =
            std::ranges::find(targets, name.substr(0, name.find('-')), &fuzz::target::name);
        fuzz::invariant(owner != targets.end(), "a failure is named after its target");
        std::ifstream file(kept.path());
        owner->run(std::string(std::istreambuf_iterator<char>(file), {}));
    }
}
