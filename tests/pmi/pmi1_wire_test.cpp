#include "pmi/pmi1_wire.hpp"

#include <random>

#include <sideband/core/error.hpp>

#include "support/catch.hpp"

namespace {

namespace sb = sideband;
using sb::pmi::pmi1_parser;
using sb::pmi::pmi1_request;
using words = std::vector<std::string>;

constexpr std::string_view two_programs =
    "mcmd=spawn\nnprocs=2\nexecname=./a b\ntotspawns=2\nspawnssofar=1\narg1= x=1 "
    "\narg2=\nargcnt=2\n"
    "preput_num=1\npreput_key_0=PORT\npreput_val_0=tag#0$\ninfo_num=1\ninfo_key_0=wdir\n"
    "info_val_0=/tmp\nendcmd\n"
    "mcmd=spawn\nnprocs=1\nexecname=c\ntotspawns=2\nspawnssofar=2\nargcnt=1\narg0=y\nendcmd\n";

std::vector<pmi1_request> parse(std::string_view bytes, std::size_t piece = 4096) {
    pmi1_parser parser;
    std::vector<pmi1_request> requests;
    for (std::size_t at = 0; at < bytes.size(); at += piece) {
        parser.feed(bytes.substr(at, piece));
        while (auto next = parser.next()) requests.push_back(std::move(*next));
    }
    return requests;
}

/// Empty if it parses.
std::string complaint_about(std::string_view bytes) {
    try {
        parse(bytes);
        return "";
    } catch (const sb::error& failure) {
        REQUIRE(failure.code() == sb::errc::protocol_violation);
        return failure.what();
    }
}

std::string mapping_of(const std::vector<int>& node_of) {
    return sb::pmi::process_mapping(node_of).value_or("none");
}

}  // namespace

TEST_CASE("requests are the same however their bytes arrive") {
    const std::string bytes =
        "cmd=put  kvsname=s key=k value=a=b c\n\ncmd=barrier_in\n" + std::string(two_programs);
    for (const std::size_t piece : {1U, 7U, 4096U}) {
        const std::vector<pmi1_request> requests = parse(bytes, piece);
        REQUIRE(requests.size() == 3);
        CHECK(requests[0].command == "put");
        CHECK(requests[0].fields.text("value") == "a=b c");
        CHECK(requests[1].command == "barrier_in");

        const pmi1_request& spawn = requests[2];
        CHECK(spawn.command == "spawn");
        REQUIRE(spawn.programs.size() == 2);
        CHECK(spawn.programs[0].command == words{"./a b", " x=1 ", ""});
        CHECK(spawn.programs[0].count == 2);
        CHECK(spawn.programs[0].directory == "/tmp");
        CHECK(spawn.programs[1].command == words{"c", "y"});
        CHECK(spawn.preput.at("PORT") == "tag#0$");
    }
}

TEST_CASE("a bad request is refused with its cause") {
    CHECK(complaint_about("hello\n") == "\"hello\" is not a command");
    CHECK(complaint_about("mcmd=spawn\nnprocs\n") == "\"nprocs\" is not KEY=VALUE");
    CHECK(complaint_about("mcmd=spawn\nendcmd\n") == "it lacks 'execname'");
    CHECK(complaint_about("mcmd=spawn\nexecname=a\nnprocs=x\nendcmd\n") ==
          "its 'nprocs' is \"x\", and not a number");
    CHECK(complaint_about("mcmd=spawn\nexecname=a\nnprocs=1\nargcnt=2147483647\nendcmd\n") ==
          "it lacks 'arg1'");
}

TEST_CASE("lines and spawns are bounded") {
    std::string line = "cmd=put value=";
    line.resize(pmi1_parser::max_line_size, 'x');
    CHECK(complaint_about(line + '\n').empty());
    CHECK(complaint_about(line + 'x') == "a line has more than 65536 bytes");

    std::string endless;
    while (endless.size() <= pmi1_parser::max_request_size)
        endless += "mcmd=spawn\nnprocs=1\nexecname=a\ntotspawns=2\nspawnssofar=1\nendcmd\n";
    CHECK(complaint_about(endless) == "it has more than 1048576 bytes");
}

TEST_CASE("damaged requests are parsed or refused, and nothing else") {
    std::mt19937 random(1);  // NOLINT(*-random-generator-seed, *-msc*): it must replay.
    int refused = 0;
    constexpr int rounds = 2000;
    for (int round = 0; round < rounds; ++round) {
        std::string bytes = "cmd=get kvsname=s key=k\n" + std::string(two_programs);
        for (int i = 0; i <= round % 3; ++i) {
            constexpr std::string_view telling = "\n =-9\xff";
            bytes[random() % bytes.size()] = telling[random() % telling.size()];
        }
        if (!complaint_about(bytes).empty()) ++refused;
    }
    CHECK(refused > 0);
    CHECK(refused < rounds);
}

TEST_CASE("the process mapping is as short as its pattern") {
    CHECK(mapping_of({0, 0, 0}) == "(vector,(0,1,3))");
    CHECK(mapping_of({0, 0, 1, 1, 2}) == "(vector,(0,2,2),(2,1,1))");
    std::vector<int> dealt;
    std::vector<int> uneven;
    for (int i = 0; i < 1000; ++i) {
        dealt.push_back(i % 3);
        uneven.insert(uneven.end(), 1 + (i % 2), i);
    }
    CHECK(mapping_of(dealt) == "(vector,(0,3,1))");
    CHECK(mapping_of(uneven) == "none");
}
