// The input is a script of what one peer sends, and of what the application does meanwhile. It is
// played twice, with the peer's bytes whole and in pieces.

#include <list>
#include <memory>

#include <sideband/oob/decoder.hpp>

#include "target.hpp"

namespace fuzz {
namespace {

namespace oob = sb::oob;

/// Each is followed by two bytes: a count or a choice, and a tag.
enum class step : std::uint8_t {
    bytes,   ///< The peer sends that many bytes of the script,
    filler,  ///< or that many blocks of a pattern.
    post,
    take,
    cancel,
    drop,
    send,
    withdraw,
};

constexpr sb::name far_peer{1, 1};
constexpr std::size_t block_size = 256;
constexpr std::size_t small_budget = std::size_t{1} << 20U;

/// Its period is a prime, so that misplaced bytes look wrong.
std::string_view pattern_of(std::size_t blocks) {
    static const std::string all = [] {
        std::string made(256 * block_size, '\0');
        for (std::size_t at = 0; at < made.size(); ++at) made[at] = static_cast<char>(at % 251);
        return made;
    }();
    return std::string_view(all).substr(0, blocks * block_size);
}

/// An outbox whose bytes are collected at once.
class far_end final : sb::scheduler, sb::runnable {
public:
    far_end() : out(far_peer, *this, *this) { out.open(); }

    void send(sb::tag label, std::string_view bytes) {
        out.submit(sends.emplace_back(make_topic(oob::channel::user, label), bytes,
                                      oob::outgoing::until::written),
                   true);
    }

    std::string collect() {
        std::string written;
        while (out.stream().has_output()) {
            std::array<sb::bytes_view, 3> spans;
            const sb::bytes_view next = out.stream().pending(spans).front();
            written += sb::to_text(next);
            out.advance(next.size());
        }
        return written;
    }

    oob::outbox out;
    std::list<oob::outgoing> sends;

private:
    bool slice_spent() noexcept override { return false; }
    void run() noexcept override {}
};

void check_framing(std::string_view stream) {
    for (script from(stream); !from.rest().empty();) {
        invariant(from.rest().size() >= oob::frame_header::size, "we write whole headers");
        const auto header =
            oob::frame_header::read(sb::to_bytes(from.take(oob::frame_header::size)).data());
        invariant(header.kind <= oob::frame_kind::goodbye &&
                      from.take(header.length).size() == header.length,
                  "we write whole frames");
    }
}

/// What the application saw.
struct transcript {
    texts heard;
    std::string refusal;

    friend bool operator==(const transcript&, const transcript&) = default;

    /// Room is granted after each read, so a peer that does not wait for it may be lucky.
    [[nodiscard]] bool depends_on_timing() const {
        return refusal.ends_with("no credit for") || refusal.ends_with("its offer was accepted");
    }
};

class receiver final : oob::decoder::listener {
public:
    /// With a `piece` of 0, bytes are decoded where they lie. Otherwise they are read.
    explicit receiver(std::size_t piece) : piece_(piece) { box_.open_account(from_); }

    transcript play(script steps) && {
        try {
            while (!steps.rest().empty()) perform(steps);
        } catch (const sb::error& refusal) {
            invariant(refusal.code() == sb::errc::protocol_violation, "bad frames are a violation");
            seen_.refusal = refusal.what();
        }
        box_.close_account(from_, oob::endpoint_closed());
        while (!posted_.empty()) drop_oldest();
        while (box_.has_match(oob::channel::user, anything)) take(anything);
        box_.shut(oob::channel::service);
        invariant(box_.held_bytes() == 0, "all of the budget comes back");
        check_framing(written_ + back_.collect());
        return std::move(seen_);
    }

private:
    static constexpr oob::pattern anything{sb::any_peer, sb::any_tag};

    struct posted {
        posted(oob::pattern accepted, std::size_t size)
            : room(size), request(oob::channel::user, accepted, room.bytes()) {}

        sb::buffer room;
        oob::receive request;
    };

    void perform(script& steps) {
        const auto what = static_cast<step>(steps.number() % 8);
        const std::size_t count = steps.number();
        const sb::tag label(steps.number());
        const oob::pattern accepted = label.value < 128 ? oob::pattern(far_peer, label) : anything;
        switch (what) {
        case step::bytes: return hear(steps.take(count));
        case step::filler: return hear(pattern_of(count));
        case step::post:
            return box_.post(posted_.emplace_back(accepted, count * block_size).request, false);
        case step::take: return take(accepted);
        case step::cancel: return posted_.empty() ? void() : posted_.back().request.withdraw();
        case step::drop: return posted_.empty() ? void() : drop_oldest();
        case step::send: return back_.send(label, pattern_of(count));
        case step::withdraw: return back_.sends.empty() ? void() : back_.sends.pop_front();
        }
    }

    void hear(std::string_view bytes) {
        if (piece_ == 0) decoder_.decode(sb::to_bytes(bytes), oob::unclaimed::queue);
        for (script rest(bytes); piece_ != 0 && !rest.rest().empty();) {
            const std::size_t most = bytes.size() < block_size ? piece_ : piece_ * 1000;
            std::array<sb::writable_bytes, 2> spans;
            std::size_t size = 0;
            for (const sb::writable_bytes into : decoder_.targets(scratch_, spans)) {
                const std::string_view got = rest.take(std::min(into.size(), most - size));
                sb::detail::copy_bytes(into.data(), sb::to_bytes(got));
                size += got.size();
            }
            decoder_.commit(scratch_, size, oob::unclaimed::queue);
        }
        written_ += back_.collect();
    }

    /// It asks the size first, since a sanitizer ends the process in place of a failed allocation.
    void take(oob::pattern accepted) {
        oob::receive probe(oob::channel::user, accepted, sb::writable_bytes());
        box_.post(probe, false);
        if (probe.failure() == nullptr) return note(probe, {});
        if (probe.failure()->needed_size() > small_budget) return;
        oob::receive whole(oob::channel::user, accepted);
        box_.post(whole, false);
        note(whole, whole.contents.bytes());
    }

    void drop_oldest() {
        note(posted_.front().request, posted_.front().room.bytes());
        posted_.pop_front();
    }

    void note(const oob::receive& request, sb::bytes_view memory) {
        if (const sb::error* failure = request.failure()) {
            seen_.heard.emplace_back(failure->what());
        } else if (request.ended()) {
            seen_.heard.push_back(packed(request.got.tag, memory.first(request.got.size)));
        }
    }

    void on_greeting(sb::bytes_view greeting) override {
        seen_.heard.emplace_back(sb::to_text(greeting));
    }
    void on_last_frame(oob::frame_kind /*kind*/) override {}

    std::size_t piece_;
    far_end back_;
    oob::sender from_{far_peer, back_.out};
    oob::roster peers_{{1, 0}, 0};
    oob::mailbox box_{peers_, small_budget};
    oob::decoder decoder_{box_, from_, *this};
    std::list<posted> posted_;
    std::array<std::byte, 4096> scratch_{};
    std::string written_;
    transcript seen_;
};

bool run_frames(std::string_view input) {
    const transcript whole = receiver(0).play(script(input));
    const transcript split = receiver(1 + (input.size() % 17)).play(script(input));
    invariant(whole == split || whole.depends_on_timing() || split.depends_on_timing(),
              "splitting changes nothing");
    return whole.refusal.empty() && !whole.heard.empty();
}

std::string act(step what, std::size_t count = 0, int label = 0) {
    return choice(what) + choice(count) + choice(label);
}

std::string arrive(std::string_view bytes) {
    return act(step::bytes, bytes.size()) + std::string(bytes);
}

template <class... Values>
std::string control_frame(oob::frame_kind kind, int label, Values... values) {
    far_end peer;
    peer.out.control(kind, make_topic(oob::channel::user, sb::tag(label)),
                     static_cast<std::uint64_t>(values)...);
    return arrive(peer.collect());
}

std::string long_frame(oob::frame_kind kind, int label, std::size_t blocks) {
    std::array<std::byte, oob::frame_header::size> header{};
    oob::frame_header{kind, make_topic(oob::channel::user, sb::tag(label)), blocks * block_size}
        .write(header.data());
    return arrive(sb::to_text(header)) + act(step::filler, blocks);
}

texts frame_seeds() {
    using enum oob::frame_kind;
    far_end peer;
    peer.out.greet(sb::to_bytes("hello"));
    peer.out.on_credit(small_budget);
    for (const int label : {1, 2, 1}) peer.send(sb::tag(label), "a short message");
    const std::string greeted = arrive(peer.collect());

    std::string flood;
    for (int serial = 1; serial < 20; ++serial) flood += long_frame(message, 5, 90);
    return {greeted + act(step::take, 0, 2) + control_frame(goodbye, 0),
            act(step::post, 200, 3) + control_frame(offer, 3, 150 * block_size, 1) +
                long_frame(chunk, 3, 100) + act(step::cancel) + long_frame(chunk, 3, 50),
            control_frame(begin, 4, 80 * block_size) + long_frame(chunk, 4, 70) +
                act(step::post, 80, 255) + act(step::drop) + control_frame(abort, 4) + greeted,
            flood + control_frame(offer, 5, small_budget, 1) + act(step::take, 0, 5),
            act(step::send, 200, 6) + control_frame(credit, 0, 1000) + control_frame(accept, 6, 1) +
                control_frame(pause, 7) + act(step::send, 1, 7) + act(step::withdraw) +
                control_frame(resume, 7) + greeted + control_frame(park, 0)};
}

}  // namespace

target frames_target() {
    return {"frames",
            run_frames,
            frame_seeds,
            {long_frame(oob::frame_kind::chunk, 3, 1), control_frame(oob::frame_kind::abort, 3),
             act(step::post, 100, 255), act(step::take, 0, 255), act(step::drop)}};
}

}  // namespace fuzz
