// The targets under libFuzzer, which takes the arguments that do not begin with two dashes:
//
//     fuzzer [--target=NAME [--folder=PATH] [ARGUMENTS]]
//
// With no target, it lists them. In the folder, it first writes `corpus/seed-*` and `dictionary`.

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <span>

#include <fmt/format.h>

#include "target.hpp"

namespace {

bool (*chosen_target)(std::string_view) = nullptr;

std::string_view option_in(std::span<char*> arguments, std::string_view prefix) {
    for (const std::string_view each : arguments) {
        if (each.starts_with(prefix)) return each.substr(prefix.size());
    }
    return {};
}

void furnish(const std::filesystem::path& folder, const fuzz::target& chosen) {
    std::filesystem::create_directories(folder / "corpus");
    for (int number = 0; const std::string& seed : chosen.seeds())
        std::ofstream(folder / "corpus" / fmt::format("seed-{}", ++number)) << seed;
    std::ofstream dictionary(folder / "dictionary");
    for (const std::string& word : chosen.words) {
        dictionary << '"';
        for (const unsigned char letter : word) dictionary << fmt::format("\\x{:02x}", letter);
        dictionary << "\"\n";
    }
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage): libFuzzer calls these.
extern "C" int LLVMFuzzerInitialize(int* count, char*** values) {
    const std::span arguments(*values, static_cast<std::size_t>(*count));
    const std::string_view name = option_in(arguments, "--target=");
    for (const fuzz::target& each : fuzz::all_targets()) {
        if (name.empty()) fmt::print("{}\n", each.name);
        if (each.name != name) continue;
        if (const auto folder = option_in(arguments, "--folder="); !folder.empty())
            furnish(folder, each);
        chosen_target = each.run;
        return 0;
    }
    if (!name.empty()) fmt::print(stderr, "there is no target '{}'\n", name);
    std::exit(name.empty() ? 0 : 2);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    chosen_target({reinterpret_cast<const char*>(data), size});
    return 0;
}
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)
