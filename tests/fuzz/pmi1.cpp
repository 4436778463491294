#include "pmi/pmi1_wire.hpp"
#include "target.hpp"

namespace fuzz {
namespace {

struct conversation {
    texts requests;
    std::string refusal;

    friend bool operator==(const conversation&, const conversation&) = default;
};

std::string shown_request(const sb::pmi::pmi1_request& request) {
    std::string text = packed(request.command, request.programs, request.preput);
    for (const char* key : {"kvsname", "key", "value", "service", "port"})
        text += packed(unless_refused([&] { return request.fields.text(key); }));
    for (const char* key : {"pmi_version", "exitcode"})
        text += packed(unless_refused([&] { return request.fields.number(key); }));
    return text;
}

conversation overhear(std::string_view input, std::size_t piece) {
    conversation heard;
    sb::pmi::pmi1_parser parser;
    try {
        for (script from(input); !from.rest().empty();) {
            parser.feed(from.take(piece));
            while (const auto request = parser.next())
                heard.requests.push_back(shown_request(*request));
        }
    } catch (const sb::error& refusal) {
        invariant(refusal.code() == sb::errc::protocol_violation, "bad text is a violation");
        heard.refusal = refusal.what();
    }
    return heard;
}

bool run_pmi1(std::string_view input) {
    const conversation whole = overhear(input, input.size());
    invariant(overhear(input, 1 + (input.size() % 13)) == whole, "splitting changes nothing");
    return whole.refusal.empty() && !whole.requests.empty();
}

texts pmi1_seeds() {
    return {"cmd=init pmi_version=1 pmi_subversion=1\ncmd=get_maxes\ncmd=barrier_in\n",
            "cmd=put kvsname=a key=b value=c d\ncmd=get kvsname=a key=b\ncmd=abort exitcode=3\n",
            "mcmd=spawn\nnprocs=2\nexecname=./a b\ntotspawns=2\nspawnssofar=1\nargcnt=1\narg1=x\n"
            "preput_num=1\npreput_key_0=k\npreput_val_0=v\nendcmd\n"
            "mcmd=spawn\nnprocs=1\nexecname=c\ntotspawns=2\nspawnssofar=2\n"
            "info_num=1\ninfo_key_0=wdir\ninfo_val_0=/\nendcmd\n"};
}

}  // namespace

target pmi1_target() {
    return {
        "pmi1", run_pmi1, pmi1_seeds, {"cmd=", "mcmd=spawn\n", "endcmd\n", "arg0=", "2147483647"}};
}

}  // namespace fuzz
