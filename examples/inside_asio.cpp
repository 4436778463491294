// An Asio application that is also a rank. Its own timer sends beats to the next rank, and a task
// hands it those of the one before:  sideband run -n 4 ./inside_asio
#include <chrono>
#include <memory>

#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <fmt/core.h>

#include <sideband/io/stepped_loop.hpp>
#include <sideband/sideband.hpp>

namespace sb = sideband;
using namespace std::chrono_literals;

namespace {

constexpr sb::tag beat{1};
constexpr int beats = 20;

/// All that it takes to drive Sideband from Asio.
class driver {
public:
    driver(asio::io_context& context, sb::io::stepped_loop& driven)
        : driven_(&driven), ready_(context, driven.descriptor()) {
        await_work();
    }
    driver(driver&&) = delete;
    ~driver() { ready_.release(); }

private:
    void await_work() {
        ready_.async_wait(asio::posix::stream_descriptor::wait_read, [this](std::error_code ended) {
            if (ended) return;
            await_work();
            driven_->step();
        });
    }

    sb::io::stepped_loop* driven_;
    asio::posix::stream_descriptor ready_;
};

class application {
public:
    application() : self_(sideband_.run(sb::node::join(sideband_.loop()))) {}

    void run() {
        const driver driving(context_, sideband_);
        sideband_.spawn(listen());
        tick(1);
        context_.run();
        sideband_.run(self_->leave());
    }

private:
    void tick(int number) {
        timer_.expires_after(2ms);
        timer_.async_wait([this, number](std::error_code /*never*/) {
            sideband_.spawn(send_beat(number));
            if (number < beats) tick(number + 1);
        });
    }

    sb::task<> send_beat(int number) {
        co_await self_->send(neighbour(1), beat, sb::pack(number));
        asio::post(context_, [this] { count_down(); });
    }

    sb::task<> listen() {
        for (int heard = 0; heard < beats; ++heard) {
            const sb::message got =
                co_await sb::with_timeout(self_->recv(neighbour(-1), beat), 1min);
            asio::post(context_, [this, number = sb::unpack<int>(got)] { on_beat(number); });
        }
    }

    void on_beat(int number) {
        if (number == beats) fmt::print("rank {} heard {} beats\n", self_->rank(), number);
        count_down();
    }

    void count_down() {
        if (--events_left_ == 0) context_.stop();
    }

    [[nodiscard]] sb::name neighbour(int offset) const {
        return self_->peer((self_->rank() + self_->size() + offset) % self_->size());
    }

    asio::io_context context_;
    asio::steady_timer timer_{context_};
    sb::io::stepped_loop sideband_;
    std::unique_ptr<sb::node> self_;
    int events_left_ = 2 * beats;
};

}  // namespace

int main() try { application().run(); } catch (const sb::error& failure) {
    fmt::print(stderr, "{}\n", failure.what());
    return 1;
}
