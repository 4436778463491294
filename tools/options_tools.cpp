#include <sideband/core/text.hpp>
#include <sideband/io/signals.hpp>

#include "option_values.hpp"

namespace sideband::command {
namespace {

/// Reads "all", "none" or a list such as "0,4-7".
std::function<bool(name)> parse_ranks(text given) {
    if (given == "all") return {};
    std::vector<std::pair<int, int>> ranges;
    for (text item : text_form<std::vector<std::string>>::parse(given == "none" ? "" : given)) {
        const std::size_t dash = item.find('-');
        ranges.emplace_back(parse_rank(item.substr(0, dash)), parse_rank(item.substr(dash + 1)));
        if (ranges.back().first > ranges.back().second) refuse("a range must rise");
    }
    return [ranges](name who) {
        return std::ranges::any_of(
            ranges, [&](auto each) { return each.first <= who.rank && who.rank <= each.second; });
    };
}

registry::value parse_typed(text type, text given) {
    if (type == "string") return given;
    if (const auto number = detail::parse_number<std::int64_t>(given); number && type == "integer")
        return *number;
    if (const auto number = detail::parse_number<double>(given); number && type == "real")
        return *number;
    if (type == "bool" && (given == "true" || given == "false")) return given == "true";
    throw CLI::ValidationError(fmt::format("'{}' is not of type {}", given, type));
}

}  // namespace

void add_style_options(CLI::App& to, iof::format& style) {
    to.add_flag("--label", style.labelled, "Start each line with [RANK]");
    to.add_flag("--timestamp", style.timestamped, "Start each line with the time, in UTC");
    add_value(to, "--show", "RANKS", "Show only these ranks' output: 0,4-7 or none",
              [&](text given) { style.show(parse_ranks(given)); });
    add_choice(to, "--output", {{"text", false}, {"json", true}},
               "With json, an object for each line, on standard output", style.as_json);
}

void add_snapshots(CLI::App& app, snapshots_options& chosen) {
    CLI::App& list = *app.add_subcommand("snapshots", "List and verify a directory's snapshots");
    list.add_option("DIR", chosen.directory, "A checkpoint directory")->required();
    list.add_flag("--quick", chosen.is_quick, "Check only the manifests and the files' sizes");
    list.add_flag("--json", chosen.as_json, "Print JSON");
}

void add_doctor(CLI::App& app, doctor_options& chosen) {
    app.add_subcommand("doctor", "Say what this host has and lacks, and what to do about it")
        ->add_flag("--json", chosen.as_json, "Print JSON");
}

void add_tools(CLI::App& app, tool_options& chosen) {
    using verb = tool_options::verb;
    const auto add = [&](verb what, text word, text help) -> CLI::App& {
        return *app.add_subcommand(word, help)->callback([&chosen, what] { chosen.what = what; });
    };
    const auto with_json = [&](CLI::App& to) -> CLI::App& {
        to.add_flag("--json", chosen.as_json, "Print JSON");
        return to;
    };
    const auto with_job = [&](CLI::App& to) -> CLI::App& {
        add_job_argument(to, chosen.job);
        add_value(to, "--rank", "RANK", "Only this rank",
                  [&](text given) { chosen.rank = parse_rank(given); });
        return to;
    };
    with_json(add(verb::ps, "ps", "List your running jobs"));
    with_json(with_job(
        add(verb::status, "status", "Say what each rank is doing, and whom it waits for")));
    CLI::App& logs = with_job(add(verb::logs, "logs", "Print a job's recent output"));
    logs.add_flag("-f,--follow", chosen.follows, "Go on until the job ends");
    add_style_options(logs, chosen.style);
    CLI::App& signal = add(verb::signal, "signal", "Send a signal to a job or a rank");
    add_value(signal, "SIGNAL", "NAME", "Such as USR1 or 10", [&](text given) {
        chosen.signal = io::parse_signal(given);
    })->required();
    with_job(signal);
    with_job(add(verb::kill, "kill", "End a job or a rank: SIGTERM, then SIGKILL after its grace"));
    with_json(add(verb::settings, "settings", "List the settings and their values"));
    app.add_subcommand("daemon", "What a launcher starts on other hosts; not for use by hand");
}

void add_registry(CLI::App& app, registry_options& chosen) {
    using verb = registry_options::verb;
    CLI::App& family = *app.add_subcommand("registry", "Read, write or watch a job's registry")
                            ->require_subcommand(1);
    const auto add = [&](verb what, text word, text help) -> CLI::App& {
        CLI::App& made =
            *family.add_subcommand(word, help)->preparse_callback([&chosen, what](std::size_t) {
                chosen.what = what;
            });
        made.add_option("--job", chosen.job, "As `sideband ps` lists it; not needed inside a rank")
            ->type_name("JOB");
        add_value(made, "--segment", "NAME", "In place of the job's own",
                  [&](text given) { chosen.segment = given; });
        add_value(made, "-t,--token", "TOKEN", "A token of the container; repeat it for more",
                  [&](text given) { chosen.tokens.push_back(given); });
        if (what != verb::put)
            made.add_flag("--json", chosen.as_json, "Print an object for each entry");
        add_value(made, "KEY", "TEXT", "The entry's key", [&](text given) {
            chosen.keys.push_back(given);
        })->required(what == verb::get || what == verb::put);
        return made;
    };
    CLI::App& get = add(verb::get, "get", "Print an entry's value");
    auto* wait = get.add_flag("--wait", chosen.waits, "Wait until it exists");
    add_value(get, "--timeout", "TIME", "Give up waiting after this long", [&](text given) {
        chosen.timeout = text_form<duration>::parse(given);
    })->needs(wait);

    CLI::App& put = add(verb::put, "put", "Write an entry");
    const auto* given = put.add_option("VALUE", "Its value")->required();
    const auto* type = put.add_option("--type", "Its type (string)")
                           ->check(CLI::IsMember({"string", "integer", "real", "bool"}));
    put.callback([&chosen, given, type] {
        chosen.value = parse_typed(type->empty() ? "string" : type->results().front(),
                                   given->results().front());
    });

    add(verb::watch, "watch", "Print the entries that have the tokens, and then each change");
    add(verb::dump, "dump", "Print the entries that have the tokens, in every segment");
}

}  // namespace sideband::command
