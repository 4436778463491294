#include <set>
#include <string>

#include <sideband/core/settings.hpp>
#include <sideband/io/simulated_backend.hpp>

#include "support/expect.hpp"

namespace test {
namespace {

using namespace std::chrono_literals;
using enum sb::errc;

std::unique_ptr<sb::io::simulated_backend> with_environment(std::vector<std::string> entries) {
    sb::io::simulation_options options;
    options.environment = std::move(entries);
    return sb::io::simulated_backend::make(std::move(options));
}

}  // namespace

TEST_CASE("each setting has its own name and help, and reads back its default") {
    const sb::settings defaults;
    CHECK(*defaults.receive_budget == 256U << 20U);
    std::set<std::string> variables;
    for (sb::any_setting* each : defaults.all()) {
        const std::string text = each->text();
        CAPTURE(each->name(), text);
        CHECK(variables.insert(each->variable()).second);
        CHECK(!each->help().empty());
        CHECK(!each->is_set());
        each->parse(text);
        CHECK(each->text() == text);
    }
}

TEST_CASE("settings read sizes, times, lists and ranges") {
    sb::settings chosen;
    const auto size = [&](std::string_view text) {
        chosen.set("socket_send_buffer", text);
        return *chosen.socket_send_buffer;
    };
    CHECK(size("4097") == 4097);
    CHECK(size(chosen.socket_send_buffer.text()) == 4097);
    CHECK(size(" 1.5 mib ") == 3U << 19U);
    CHECK(size("64K") == 65'536);
    CHECK(size("2GB") == 2'000'000'000);

    const auto time = [&](std::string_view text) {
        chosen.set("spin", text);
        return *chosen.spin;
    };
    CHECK(time("250ms") == 250ms);
    CHECK(time("1.5") == 1500ms);
    CHECK(time("5min") == 5min);
    CHECK(time(sb::format_duration(1'234'567'891ns)) == 1'234'567'891ns);
    CHECK(time(sb::format_duration(sb::duration::max())) == sb::duration::max());

    chosen.set("interface_include", "lo, eth*,,10.0.0.0/8");
    CHECK(*chosen.interface_include == std::vector<std::string>{"lo", "eth*", "10.0.0.0/8"});
    chosen.set("port_range", "40000 - 40100");
    CHECK(chosen.port_range.text() == "40000-40100");
    chosen.set("transport", "TCP");
    CHECK(*chosen.transport == sb::transport_choice::tcp);
}

TEST_CASE("a bad value is refused by name, and changes nothing") {
    sb::settings chosen;
    const auto refuses = [&](std::string_view name, std::initializer_list<const char*> texts) {
        for (const char* text : texts) {
            CAPTURE(text);
            throws([&] { chosen.set(name, text); }, invalid_argument, name);
        }
    };
    refuses("receive_budget", {"", "lots", "-1", "1KiB", "5 parsecs", "1e9", "99999999999GiB"});
    refuses("max_connections", {"-1", "1.5", "99999999999"});
    refuses("handshake_timeout", {"0", "-1s", "1..s"});
    refuses("port_range", {"70000", "9-1", "0-5", "1-"});
    refuses("transport", {"pigeon"});
    refuses("log", {"loud", "disk=info", "oob="});
    refuses("no_such_setting", {"1"});
    throws([&] { chosen.connect_retries = -1; }, invalid_argument, "SIDEBAND_CONNECT_RETRIES");
    for (const sb::any_setting* each : chosen.all()) CHECK(!each->is_set());
}

TEST_CASE("the environment fills what code has not set") {
    sb::settings given;
    given.max_connections = 7;
    const sb::io::loop loop(
        with_environment({"SIDEBAND_MAX_CONNECTIONS=9", "SIDEBAND_CONNECT_RETRIES_NOT=1",
                          "SIDEBAND_CONNECT_RETRIES=2", "SIDEBAND_RECEIVE_BUDGET="}),
        given);
    CHECK(*loop.settings().max_connections == 7);
    CHECK(*loop.settings().connect_retries == 2);
    CHECK(!loop.settings().receive_budget.is_set());
    CHECK(!given.connect_retries.is_set());

    throws([] { const sb::io::loop bad(with_environment({"SIDEBAND_SPIN=fast"})); },
           invalid_argument, "SIDEBAND_SPIN");
}

TEST_CASE("a copy of the settings is a thing apart") {
    sb::settings original;
    original.max_connections = 3;
    sb::settings assigned;
    assigned = original;
    assigned.set("connect_retries", "1");
    CHECK(*assigned.max_connections == 3);
    CHECK(*assigned.connect_retries == 1);
    CHECK(!original.connect_retries.is_set());
}

TEST_CASE("each layer logs at its own level") {
    auto backend = with_environment({"SIDEBAND_LOG=oob=debug, warn"});
    const std::string& written = backend->log();
    sb::io::loop loop(std::move(backend));
    CHECK(loop.settings().log.text() == "warn,oob=debug");
    loop.log(sb::layer::io, sb::log_level::info, "hidden");
    loop.log(sb::layer::io, sb::log_level::warn, "number {}", 1);
    loop.log(sb::layer::oob, sb::log_level::debug, "{}", "{braces}");
    CHECK(written == "sideband io warn: number 1\nsideband oob debug: {braces}\n");
}

TEST_CASE("names print, parse, order and match") {
    for (const char* text : {"0.0", "7.12", "*.*", "3.*", "*.2", "runtime.1"}) {
        CHECK(to_string(sb::parse_name(text)) == text);
    }
    for (const char* text : {"", "1", "1.", ".1", "1.-1", "-1.0", "1.2.3", "a.b", "4294967296.0"}) {
        throws([&] { return sb::parse_name(text); }, invalid_argument, "JOB.RANK");
    }
    CHECK(fmt::format("{:>5}|{}", sb::name{1, 2}, sb::tag{9}) == "  1.2|9");
    CHECK(sb::name{1, 9} < sb::name{2, 0});
    CHECK(sb::parse_name("3.*").contains({3, 5}));
    CHECK(!sb::parse_name("*.2").contains({3, 5}));
}

TEST_CASE("each error code has a text of its own") {
    std::set<std::string> texts{sb::error_category().message(0)};
    for (int code = static_cast<int>(cancelled); code <= static_cast<int>(deadlock); ++code) {
        CHECK(texts.insert(sb::error_category().message(code)).second);
    }
    CHECK(sb::system_failure(ENOENT, "opening").code() == std::errc::no_such_file_or_directory);
}

}  // namespace test
