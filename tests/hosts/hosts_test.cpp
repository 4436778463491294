#include <fmt/format.h>

#include <sideband/core/pack.hpp>
#include <sideband/core/unpack.hpp>
#include <sideband/launch/hosts.hpp>

#include "support/expect.hpp"

namespace {

using namespace std::string_view_literals;
using sb::errc;
using sb::mapping;

std::string shown(const std::vector<sb::host_entry>& hosts) {
    std::string text;
    for (const auto& [name, user, port, slots, max_slots] : hosts) {
        text += fmt::format("{}{}{}{}={}", text.empty() ? "" : " ", user, user.empty() ? "" : "@",
                            name, slots);
        if (max_slots != 0) text += fmt::format("/{}", max_slots);
        if (port != 0) text += fmt::format("#{}", port);
    }
    return text;
}

std::string listed(std::string_view text) { return shown(sb::parse_host_list(text)); }
std::string filed(std::string_view text) { return shown(sb::parse_hostfile(text, "hosts")); }

std::string mapped(std::string_view file, int size, mapping order, int per_host = 0) {
    const auto hosts = sb::parse_hostfile(file, "hosts");
    std::string names;
    for (const int host : sb::map_ranks(hosts, size, order, per_host)) names += hosts[host].name;
    return names;
}

std::vector<sb::host_entry> allocated(const std::vector<std::string>& environment) {
    return sb::allocation_from(environment, [](const std::string& path) {
        CHECK(path == "/nodes");
        return "a\nb\na\nc\n";
    });
}

}  // namespace

TEST_CASE("host lists give slots, users, ranges and IPv6 literals") {
    CHECK(listed("a:4, b,me@c:*,") == "a=4 b=1 me@c=0");
    CHECK(listed("a,b,a:2") == "a=3 b=1");
    CHECK(listed("n[08-10,7]:2,gpu5") == "n08=2 n09=2 n10=2 n7=2 gpu5=1");
    CHECK(listed("r[0-1]n[9-10].x") == "r0n9.x=1 r0n10.x=1 r1n9.x=1 r1n10.x=1");
    CHECK(listed("10.0.0.[1-2]") == "10.0.0.1=1 10.0.0.2=1");
    CHECK(listed("::1,me@[fd00::2]:8,[fe80::1%eth0],fd00::2:8") ==
          "::1=1 me@fd00::2=8 fe80::1%eth0=1 fd00::2:8=1");
    CHECK(sb::parse_host_list("n[1-65536]").size() == sb::max_hosts);
}

TEST_CASE("a bad host list names its fault") {
    const auto refused = [](std::string_view text, std::string_view words,
                            errc code = errc::invalid_argument) {
        test::throws([text] { return listed(text); }, code, words);
    };
    refused(" , ", "no hosts");
    refused("a:0", "bad slots '0'");
    refused("a:", "bad slots ''");
    refused(":4", "bad host name ''");
    refused("-v", "bad host name '-v'");
    refused("-l@a", "bad user name");
    refused("a;b", "bad host name 'a;b'");
    refused("a\xc2\xa0", "'a\\xc2\\xa0'");
    refused("a:1:2", "bad host 'a:1:2'");
    refused("[::1]x", "bad host");
    refused("n[3-1]", "bad range '3-1'");
    refused("n[1-", "no ']'");
    refused("n[]", "empty brackets");
    refused("me@a,you@a", "a has user you here, but me earlier");
    refused("a:*,a", "named twice");
    refused("n[1-999999999]", "more than 65536 hosts", errc::limit_exceeded);
    refused("r[1-999]n[1-999]", "more than 65536 hosts", errc::limit_exceeded);
    refused("n[1-65536],m", "more than 65536 hosts", errc::limit_exceeded);
}

TEST_CASE("hostfiles are read in both grammars") {
    CHECK(filed("me@a slots=2 max_slots=4 port=2222\nb\nc cpu = 3\nd max-slots=5\ne\ne\n") ==
          "me@a=2/4#2222 b=0 c=3 d=5/5 e=2");
    CHECK(filed("a:2 binding=user:0,1 user=me\nb\na:2\n") == "me@a=4 b=1");
    CHECK(filed("# x\na // y\n/* b\nc */ n[1-2] count=2 /* z */\nfd00::1 slots=3#") ==
          "a=0 n1=2 n2=2 fd00::1=3");
}

TEST_CASE("hostfiles read the same however they were saved") {
    const auto text =
        GENERATE("a:2\r\nb:1\r\n"sv, "a:2\rb:1\r"sv, "\n\ta\tslots=2 \n\n b:1"sv,
                 "\xef\xbb\xbf\x61:2\nb\n"sv, "# caf\xe9\na:2\nb"sv,
                 "\xff\xfe\x61\0:\0\x32\0\r\0\n\0b\0"sv, "\xfe\xff\0a\0:\0\x32\0\n\0b"sv);
    CHECK(filed(text) == "a=2 b=1");
}

TEST_CASE("a bad hostfile gives its name and the line") {
    const auto refused = [](std::string_view text, std::string_view words) {
        test::throws([text] { return filed(text); }, errc::invalid_argument, words);
    };
    refused("a\r\n\r\nb slot=2", "hosts:3: unknown option 'slot'");
    refused("a slots=2\na slots=2", "hosts:2: the slots of a are given twice");
    refused("a:2 slots=2", "hosts:1: the slots of a are given twice");
    refused("a slots=4 max_slots=2", "hosts:1: a has 4 slots, but its most is 2");
    refused("a 4", "hosts:1: unexpected '4'");
    refused("a port=70000", "hosts:1: bad port");
    refused("a /* b", "hosts: a comment");
    refused("# a\n", "hosts: no hosts");
    refused("a\0\n\0"sv, "hosts: it holds zero bytes");
}

TEST_CASE("a short text cannot stand for endless work") {
    std::string repeats;
    for (int line = 0; line < 5000; ++line) repeats += "n[1-1000]\n";
    test::throws([&] { return filed(repeats); }, errc::limit_exceeded,
                 "hosts:1049: hosts are named more than 1048576 times");
    test::throws([] { return filed("a port=1 port=2"); }, errc::invalid_argument,
                 "port is given twice");
}

TEST_CASE("hosts can be packed") {
    const auto hosts = sb::parse_hostfile("me@a slots=2 max_slots=4 port=22\nb", "hosts");
    CHECK(shown(sb::unpack<std::vector<sb::host_entry>>(sb::pack(hosts))) == shown(hosts));
}

TEST_CASE("allocations are found in the environment") {
    CHECK(allocated({"SLURM_CONF=/x", "PBS_NODEFILE=/nodes"}).empty());

    std::vector<std::string> slurm{"SLURM_JOB_ID=1", "SLURM_JOB_NODELIST=n[01-02],g",
                                   "SLURM_JOB_CPUS_PER_NODE=8(x3)", "SLURM_TASKS_PER_NODE=4(x2),1"};
    CHECK(shown(allocated(slurm)) == "n01=4 n02=4 g=1");
    slurm.back() = "SLURM_TASKS_PER_NODE=1";
    CHECK(shown(allocated(slurm)) == "n01=8 n02=8 g=8");
    slurm.back() = "SLURM_TASKS_PER_NODE=4(x)";
    test::throws([&] { return allocated(slurm); }, errc::invalid_argument, "SLURM_TASKS_PER_NODE");
    slurm.resize(2);
    test::throws([&] { return allocated(slurm); }, errc::invalid_argument, "3 hosts");

    const auto pbs = allocated({"PBS_JOBID=1.x", "PBS_NODEFILE=/nodes"});
    CHECK(shown(pbs) == "a=2 b=1 c=1");
}

TEST_CASE("ranks go round the hosts, as far as max_slots allows") {
    CHECK(mapped("a\nb", 7, mapping::rounds, 2) == "aabbaab");
    CHECK(mapped("a:2\nb:1", 7, mapping::rounds) == "aabaaba");
    CHECK(mapped("a max_slots=3\nb", 9, mapping::rounds, 2) == "aabbabbbb");
    test::throws([] { return mapped("a max_slots=3", 4, mapping::rounds, 2); },
                 errc::limit_exceeded, "max_slots leaves room for 3");
}

TEST_CASE("ranks are mapped by slot or by node") {
    CHECK(mapped("a:3\nb:1\nc:2", 5, mapping::slot) == "aaabc");
    CHECK(mapped("a:3\nb:1\nc:2", 6, mapping::node) == "abcaca");
    CHECK(mapped("a:2\nb:1", 6, mapping::slot) == "aaaabb");
    CHECK(mapped("a slots=1 max_slots=2\nb:1", 6, mapping::node) == "ababbb");
    CHECK(mapped("a:9\nb:1", 4, mapping::slot, 2) == "aabb");
    test::throws([] { return mapped("a\nb", 5, mapping::slot, 2); }, errc::limit_exceeded,
                 "room for 4");
    test::throws([] { return mapped("a max_slots=2", 3, mapping::node); }, errc::limit_exceeded,
                 "max_slots");

    CHECK(sb::count_slots(sb::parse_host_list("a:3,b")) == 4);
    CHECK(sb::count_slots(sb::parse_host_list("a:3,b"), 5) == 10);
}
