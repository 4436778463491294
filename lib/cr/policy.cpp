#include <sideband/core/setting.hpp>
#include <sideband/cr/policy.hpp>

namespace sideband::cr {

std::map<std::string, std::string> policy::record() const {
    std::map<std::string, std::string> options = notes;
    if (every) options["every"] = text_form<duration>::print(*every);
    options["keep"] = text_form<int>::print(keep);
    options["timeout"] = text_form<duration>::print(timeout);
    options["background"] = text_form<bool>::print(in_background);
    return options;
}

policy policy::recorded_in(const manifest& snapshot) {
    policy found{.checkpointer = snapshot.checkpointer, .notes = snapshot.options};
    if (const auto entry = found.notes.extract("every"))
        found.every = text_form<duration>::parse(entry.mapped());
    if (const auto entry = found.notes.extract("keep"))
        found.keep = text_form<int>::parse(entry.mapped());
    if (const auto entry = found.notes.extract("timeout"))
        found.timeout = text_form<duration>::parse(entry.mapped());
    if (const auto entry = found.notes.extract("background"))
        found.in_background = text_form<bool>::parse(entry.mapped());
    return found;
}

}  // namespace sideband::cr
