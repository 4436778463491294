#include "keeper_client.hpp"

#include <algorithm>
#include <cstring>

#include <sys/wait.h>

#include <sideband/core/condition.hpp>
#include <sideband/core/mutex.hpp>
#include <sideband/core/pack.hpp>
#include <sideband/io/descriptor.hpp>
#include <sideband/io/retry.hpp>

#include "linux_calls.hpp"
#include "start_failure.hpp"

namespace sideband::io {
namespace {

class keeper_client final : public keeper {
public:
    keeper_client(loop& on, const keeper_setup& setup) : brand_(make_brand(on.backend())) {
        const std::array<int, 2> ends = make_socket_pair();
        socket_ = descriptor(on.backend(), ends[0]);
        const scoped_descriptor theirs(ends[1]);

        // No handler of the application may run in the copy of it.
        const all_signals_blocked meanwhile;
        const status forked = system_call(::fork);
        if (!forked.failed() && forked.value == 0) become_keeper(theirs.get(), setup, brand_);
        if (forked.failed()) throw start_failure(forked.error, "cannot start the process keeper");
        process_ = static_cast<pid_t>(forked.value);
    }

    ~keeper_client() override {
        const order_heading quit;
        if (!is_mid_order_) try_send(std::as_bytes(std::span(&quit, 1)), {});
        ::shutdown(socket_.number(), SHUT_RDWR);
        int ending = 0;
        system_call([&] { return ::waitpid(process_, &ending, 0); });
        if (is_lost_ || WIFSIGNALED(ending)) kill_branded(brand_);
    }

    task<> spawn(child_id child, const child_spec& spec, std::array<int, 3> streams) override {
        return give(order::spawn, pack(child, spec),
                    {streams[0], streams[1], streams[2], spec.channel});
    }

    task<> signal(std::vector<child_id> children, int number) override {
        co_await give(order::signal, pack(children, number));
        for (const std::uint64_t own = ++signals_ordered_; signals_sent_ < own && !is_lost_;)
            co_await heard_.wait();
    }

    task<> release(std::vector<child_id> children) override {
        return give(order::release, pack(children));
    }

    task<> disown(child_id child) override { return give(order::disown, pack(child)); }

    task<std::vector<child_event>> events() override {
        for (;;) {
            std::vector<child_event> batch = co_await read_events();
            is_lost_ = batch.empty();
            signals_sent_ +=
                std::erase_if(batch, [](auto& each) { return each.child == signal_sent; });
            heard_.notify_all();
            if (is_lost_) throw lost();
            if (!batch.empty()) co_return batch;
        }
    }

private:
    task<std::vector<child_event>> read_events() {
        // Each event is one small write, which arrives whole.
        std::vector<child_event> batch(64);
        const status got = co_await retry(socket_.number(), interest::read, [&] {
            return system_call([&] {
                return ::recv(socket_.number(), batch.data(), batch.size() * sizeof(child_event),
                              MSG_DONTWAIT);
            });
        });
        batch.resize(got.value / sizeof(child_event));
        co_return batch;
    }

    static error lost() { return {errc::peer_lost, "the process keeper was killed"}; }

    status try_send(bytes_view rest, std::span<const int> enclosed) const noexcept {
        return order_message(std::span<const bytes_view>(&rest, 1))
            .send(socket_.number(), enclosed, MSG_DONTWAIT);
    }

    task<> give(order what, buffer body, child_descriptors enclosed = order_heading().enclosed) {
        const order_heading heading{what, static_cast<std::uint32_t>(body.size()), enclosed};
        buffer whole(sizeof heading + body.size());
        std::memcpy(whole.data(), &heading, sizeof heading);
        detail::copy_bytes(whole.data() + sizeof heading, body);

        const mutex::guard turn = co_await orders_.lock();
        co_await shield(send_all(whole.bytes(), enclosed));
    }

    task<> send_all(bytes_view rest, child_descriptors enclosed) {
        std::span<const int> unsent(enclosed.begin(),
                                    std::remove(enclosed.begin(), enclosed.end(), -1));
        for (; !rest.empty(); unsent = {}) {
            const status sent = co_await retry(socket_.number(), interest::write,
                                               [&] { return try_send(rest, unsent); });
            if (sent.error == EPIPE || sent.error == ECONNRESET) throw lost();
            if (sent.failed()) throw system_failure(sent.error, "cannot reach the process keeper");
            rest = rest.subspan(sent.value);
            is_mid_order_ = !rest.empty();
        }
    }

    brand brand_;
    descriptor socket_;
    pid_t process_ = 0;
    mutex orders_;
    std::uint64_t signals_ordered_ = 0;
    std::uint64_t signals_sent_ = 0;
    condition heard_;
    bool is_lost_ = false;
    bool is_mid_order_ = false;
};

}  // namespace

std::unique_ptr<keeper> make_keeper_client(loop& on, const keeper_setup& setup) {
    return std::make_unique<keeper_client>(on, setup);
}

}  // namespace sideband::io
