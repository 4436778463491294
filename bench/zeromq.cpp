// ZeroMQ: queued sends, and no copy that its interface lets us avoid. If SENDER is `curve`, it
// encrypts.
#include <array>
#include <atomic>
#include <memory>

#include <zmq.h>

#include "harness.hpp"
#include "local_job.hpp"

namespace {

using bench::checked;

/// From this size up, lending ZeroMQ a buffer is faster than letting it take a copy.
constexpr std::size_t lending_size = 32 * 1024;

using handle = std::unique_ptr<void, int (*)(void*)>;

struct key_pair {
    key_pair() { checked(zmq_curve_keypair(open.data(), hidden.data()), "zmq_curve_keypair"); }

    std::array<char, 41> open{};
    std::array<char, 41> hidden{};
};

class contender {
public:
    /// Ranks `low` < `high` meet at `meetings[low * ranks + high]`.
    contender(bench::trial& trial, std::span<const bench::listener> meetings, const key_pair& keys)
        : trial_(trial), keys_(keys), loans_(trial.plan.window) {
        for (int other = 0; other < trial.plan.ranks; ++other) {
            auto [low, high] = std::minmax(trial.rank, other);
            links_.emplace_back(zmq_socket(context_.get(), ZMQ_DEALER), zmq_close);
            if (low != high) open(other, meetings[low * trial.plan.ranks + high]);
        }
        zmq_msg_init(&arrival_);
    }
    contender(const contender&) = delete;
    contender& operator=(const contender&) = delete;
    ~contender() { zmq_msg_close(&arrival_); }

    void batch() {
        bool answers = is_relay(trial_.plan.pattern) && trial_.rank != 0;
        if (!answers) send_window();
        receive_window();
        if (answers) send_window();
    }

    void barrier() {
        if (trial_.rank != 0) {
            send_copy(0, {});
            receive(0);
            return;
        }
        for (int other = 1; other < trial_.plan.ranks; ++other) receive(other);
        for (int other = 1; other < trial_.plan.ranks; ++other) send_copy(other, {});
    }

private:
    void open(int other, const bench::listener& meeting) {
        void* link = links_[other].get();
        std::string address = fmt::format("tcp://127.0.0.1:{}", ntohs(meeting.address.sin_port));
        if (trial_.plan.sender == "curve") encrypt(link, trial_.rank < other);
        if (trial_.rank > other) {
            checked(zmq_connect(link, address.c_str()), "zmq_connect");
        } else {
            checked(zmq_setsockopt(link, ZMQ_USE_FD, &meeting.descriptor, sizeof(int)), "USE_FD");
            checked(zmq_bind(link, address.c_str()), "zmq_bind");
        }
    }

    void encrypt(void* link, bool is_server) const {
        auto set = [link](int option, const auto& value) {
            checked(zmq_setsockopt(link, option, &value, sizeof value), "a CURVE option");
        };
        set(ZMQ_CURVE_SECRETKEY, keys_.hidden);
        set(ZMQ_CURVE_PUBLICKEY, keys_.open);
        is_server ? set(ZMQ_CURVE_SERVER, 1) : set(ZMQ_CURVE_SERVERKEY, keys_.open);
    }

    void send_window() {
        if (trial_.targets.empty()) return;
        for (std::size_t slot = 0; slot < trial_.plan.window; ++slot) {
            while (int lent = loans_[slot].load()) loans_[slot].wait(lent);
            std::span<const std::byte> bytes = trial_.compose(slot);
            for (int target : trial_.targets) {
                if (bytes.size() < lending_size) {
                    send_copy(target, bytes);
                } else {
                    lend(target, slot);
                }
            }
        }
    }

    void receive_window() {
        for (int source : trial_.sources)
            for (std::size_t i = 0; i < trial_.plan.window; ++i)
                trial_.check(source, receive(source));
    }

    void send_copy(int target, std::span<const std::byte> bytes) {
        checked(zmq_send(links_[target].get(), bytes.data(), bytes.size(), 0), "zmq_send");
    }

    void lend(int target, std::size_t slot) {
        auto give_back = [](void* /*data*/, void* hint) {
            auto& loans = *static_cast<std::atomic<int>*>(hint);
            if (--loans == 0) loans.notify_one();
        };
        std::span<std::byte> bytes = trial_.outgoing[slot];
        ++loans_[slot];
        zmq_msg_t message;
        checked(zmq_msg_init_data(&message, bytes.data(), bytes.size(), give_back, &loans_[slot]),
                "zmq_msg_init_data");
        checked(zmq_msg_send(&message, links_[target].get(), 0), "zmq_msg_send");
    }

    /// A view of ZeroMQ's own buffer, good until the next call.
    std::span<const std::byte> receive(int source) {
        checked(zmq_msg_recv(&arrival_, links_[source].get(), 0), "zmq_msg_recv");
        return {static_cast<const std::byte*>(zmq_msg_data(&arrival_)), zmq_msg_size(&arrival_)};
    }

    bench::trial& trial_;
    const key_pair& keys_;
    std::vector<std::atomic<int>> loans_;  ///< How many sends still read each outgoing buffer.
    handle context_{zmq_ctx_new(), zmq_ctx_term};
    std::vector<handle> links_;
    zmq_msg_t arrival_{};
};

int run(const bench::options& plan) {
    if (plan.pattern == bench::pattern::reversed_tags)
        throw std::invalid_argument("ZeroMQ has no tags");
    if (is_collective(plan.pattern)) throw std::invalid_argument("ZeroMQ has no collectives");
    std::vector<bench::listener> meetings(static_cast<std::size_t>(plan.ranks) * plan.ranks);
    const key_pair keys;
    return bench::fork_ranks(plan.ranks, [&](int rank) {
        bench::trial trial(plan, rank, plan.ranks);
        contender zeromq(trial, meetings, keys);
        trial.measure([&] { zeromq.batch(); }, [&] { zeromq.barrier(); });
    });
}

}  // namespace

int main(int argc, char** argv) { return bench::run_program(argc, argv, run); }
