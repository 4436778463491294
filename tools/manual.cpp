#include <iostream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sideband/core/settings.hpp>

#include "outline.hpp"

namespace sideband::command {
namespace {

constexpr std::string_view manual_page = R"(.TH SIDEBAND 1 "" "Sideband {version}"
.ad l
.nh
.SH NAME
sideband \- start parallel jobs, and look into those that run
.SH SYNOPSIS
.B sideband run
[\fIOPTIONS\fR] [\fB\-\-\fR] \fIPROGRAM\fR [\fIARGUMENTS\fR]
.br
.B sideband
\fICOMMAND\fR [\fIOPTIONS\fR]
.br
.B sideband\-mpiexec
[\fIOPTIONS\fR] \fIPROGRAM\fR [\fIARGUMENTS\fR] [\fB:\fR ...]
.SH DESCRIPTION
Starts the ranks of a job on one host or many, carries their standard streams,
and checkpoints and restarts them.
MPICH and Open MPI programs run unmodified.
\fBsideband\-mpiexec\fR is \fBsideband run\fR with a colon between programs,
and both take the usual options of mpiexec too, such as \fB\-np\fR.
.PP
Defaults are in parentheses.
A \fITIME\fR is a number of seconds, or has a unit, as in 250ms or 5min.
Every command takes \fB\-\-help\fR.
{options}.SH COMMANDS
{commands}.SH ENVIRONMENT
Each rank is given \fBSIDEBAND_RANK\fR and \fBSIDEBAND_SIZE\fR.
The command and the ranks read these:
{settings}.SH EXIT STATUS
\fBrun\fR and \fBrestart\fR give 0 if every rank succeeded, and otherwise the status of the first
to fail, or 128 plus the signal that killed it.
A job that was checkpointed and then ended gives 75, and one that timed out gives 124.
Any command gives 2 for a bad option, setting or file, and 1 for another failure.
.SH EXAMPLES
.EX
sideband run \-n 4 \-\-label ./solver input.txt
sideband run \-H a:4,b:4 \-\-checkpoint\-dir saved \-\-checkpoint\-every 10min ./solver
sideband restart saved \-H c:8
.EE
.SH SEE ALSO
The full manual is in \fIshare/doc/sideband\fR, under the same prefix as this page.
)";

/// So that roff takes none of it for a request, and options can be copied from the page.
std::string as_roff(std::string_view plain) {
    std::string made = R"(\&)";
    for (const char letter : plain) {
        switch (letter) {
        case '\\': made += R"(\e)"; break;
        case '-': made += R"(\-)"; break;
        case '`': made += R"(\(ga)"; break;
        case '\'': made += R"(\(aq)"; break;
        case '\n': made += "\n\\&"; break;
        default: made += letter;
        }
    }
    return made;
}

std::string roff_item(std::string_view term, std::string_view value, std::string_view meaning) {
    return fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", as_roff(term), as_roff(value),
                       as_roff(meaning));
}

std::string roff_options(const CLI::App& command) {
    std::string items;
    for (const CLI::Option* each : visible_options(command)) {
        if (each == command.get_help_ptr()) continue;
        const std::vector<std::string> names = spellings(*each);
        items += names.empty() ? roff_item(each->get_name(), "", each->get_description())
                               : roff_item(fmt::format("{}", fmt::join(names, ", ")),
                                           takes_value(*each) ? each->get_type_name() : "",
                                           each->get_description());
    }
    return items;
}

std::string roff_commands(const CLI::App& parent, const std::string& path) {
    std::string sections;
    for (const CLI::App* each : visible_commands(parent)) {
        const std::string own_path = path + ' ' + each->get_name();
        std::string usage = own_path;
        for (const CLI::Option* option : visible_options(*each)) {
            if (!spellings(*option).empty()) continue;
            const std::string word = option->get_name();
            usage += option->get_required() ? " " + word : " [" + word + "]";
        }
        sections +=
            fmt::format(".SS {}\n{}\n{}{}", as_roff(usage), as_roff(each->get_description()),
                        roff_options(*each), roff_commands(*each, own_path));
    }
    return sections;
}

std::string roff_settings() {
    const settings defaults;
    std::string items;
    for (const any_setting* each : defaults.all()) {
        const std::string initial = each->text();
        items +=
            roff_item(each->variable(), initial.empty() ? "" : "(" + initial + ")", each->help());
    }
    return items;
}

}  // namespace

void add_manual(CLI::App& app) {
    app.add_subcommand("manual")->group("")->callback([&app] {
        std::cout << fmt::format(manual_page, fmt::arg("version", SIDEBAND_VERSION),
                                 fmt::arg("options", roff_options(app)),
                                 fmt::arg("commands", roff_commands(app, app.get_name())),
                                 fmt::arg("settings", roff_settings()));
        throw CLI::Success();
    });
}

}  // namespace sideband::command
