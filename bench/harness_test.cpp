// A benchmark is only worth its payload check, so show that the check refuses what it should.
#include "harness.hpp"

namespace {

bench::options stream_of(std::size_t size) {
    return {bench::pattern::many_to_one, 2, size, 2, 1, "", ""};
}

/// Whether a receiver accepts what `deliver` makes of a sender's first two messages.
bool accepted(std::size_t size, bool timed, auto deliver) {
    bench::trial sender(stream_of(size), 1, 2);
    bench::trial receiver(stream_of(size), 0, 2);
    if (timed) {
        sender.start_clock();
        receiver.start_clock();
    }
    sender.compose(0);
    sender.compose(1);
    try {
        receiver.check(1, deliver(sender.outgoing));
        return true;
    } catch (const std::runtime_error&) {
        return false;
    }
}

auto damaging(std::size_t at) {
    return [at](bench::buffers& sent) {
        sent[0][at] ^= std::byte{1};
        return sent[0];
    };
}

}  // namespace

int main() {
    int failures = 0;
    for (std::size_t size : {1, 7, 8, 9, 16, 100}) {
        auto expect = [&](bool holds, std::string_view what) {
            if (holds) return;
            fmt::print(stderr, "{} bytes: {}\n", size, what);
            ++failures;
        };
        for (bool timed : {false, true}) {
            expect(accepted(size, timed, [](auto& sent) { return sent[0]; }), "refused intact");
            expect(!accepted(size, timed, [](auto& sent) { return sent[1]; }), "missed a loss");
            expect(!accepted(size, timed, [&](auto& sent) { return sent[0].first(size - 1); }),
                   "missed a truncation");
            expect(!accepted(size, timed, damaging(0)), "missed damage at the start");
            expect(!accepted(size, timed, damaging(size - 1)), "missed damage at the end");
        }
        for (std::size_t at = 0; at < size; ++at)
            expect(!accepted(size, false, damaging(at)), "missed damage in the warm-up");
    }
    return failures == 0 ? 0 : 1;
}
