#include "lone_job.hpp"

#include <csignal>
#include <cstdlib>

#include <fmt/format.h>

namespace sideband::cr {
namespace {

class lone_job final : public subject {
public:
    explicit lone_job(endpoint& self) noexcept : self_(&self) {}

    [[nodiscard]] job_id id() const noexcept override { return self_->id().job; }
    [[nodiscard]] int size() const noexcept override { return 1; }
    condition& changed() noexcept override { return changed_; }
    [[nodiscard]] bool was_started() const noexcept override { return false; }
    [[nodiscard]] bool has_finished(int /*rank*/) const override { return false; }
    [[nodiscard]] bool is_ending() const noexcept override { return false; }
    [[nodiscard]] bool is_over() const noexcept override { return false; }
    [[nodiscard]] std::optional<std::string> obstacle(bool /*is_restoring*/) const override {
        return std::nullopt;
    }
    task<> check_hosts(host_check /*wanted*/) override { co_return; }
    task<> give_up(std::string /*message*/) override { co_return; }

    [[nodiscard]] std::vector<program> programs() const override {
        constexpr std::size_t longest_command = std::size_t{2} << 20U;
        const buffer line = backend().host().read_file("/proc/self/cmdline", longest_command);
        std::vector<std::string> words(1);
        for (const char letter : line.text().substr(0, line.size() - 1)) {
            if (letter == '\0') {
                words.emplace_back();
            } else {
                words.back() += letter;
            }
        }
        return {program(std::move(words))};
    }

    task<std::vector<iof::output_mark>> mark_output() override {
        co_return std::vector<iof::output_mark>(1);
    }

    task<> secure_output() override { co_return; }

    [[nodiscard]] std::string host_of(int /*rank*/) const override {
        return backend().host().host_name();
    }

    task<> stop_ranks() override {
        backend().host().stop_self();
        co_return;
    }

    /// Its tasks stand still, so they cannot be unwound; a launcher would kill it likewise.
    void preempt(std::string message) override {
        backend().write_log(fmt::format("sideband: {}\n", message));
        std::_Exit(preempted_status);
    }

private:
    [[nodiscard]] io::backend& backend() const noexcept { return self_->loop().backend(); }

    endpoint* self_;
    condition changed_;
};

}  // namespace

lone_head::lone_head(oob::rpc& over, registry::server& shared)
    : rpc_(&over),
      coordinator_(over, shared,
                   [&over](job_id /*own*/) { return std::make_unique<lone_job>(over.carrier()); }),
      tasks_(over.carrier().loop(), duty::service) {}

task<> lone_head::enable() {
    io::loop& loop = rpc_->carrier().loop();
    const settings& chosen = loop.settings();
    if (chosen.checkpoint_dir->empty()) co_return;
    if (!chosen.checkpoint_signal->empty()) {
        const std::array watched{io::parse_signal(*chosen.checkpoint_signal)};
        signals_.emplace(loop, watched);
    }
    enable_request request{rpc_->carrier().id().job, {}, loop.backend().host().current_directory()};
    request.rules.directory = *chosen.checkpoint_dir;
    request.rules.resume = *chosen.resume ? resumption::if_any : resumption::refuse;
    if (*chosen.checkpoint_every != duration::zero())
        request.rules.every = *chosen.checkpoint_every;
    auto enabling = coordinator_.enable(std::move(request));
    co_await enabling;
    if (signals_) tasks_.spawn(obey_signals());
}

task<> lone_head::obey_signals() {
    for (;;) {
        const int number = co_await signals_.value().next();
        const checkpoint_request request{rpc_->carrier().id().job, number == SIGTERM
                                                                       ? afterwards::terminate
                                                                       : afterwards::proceed};
        const result<report> taken = co_await as_result(coordinator_.checkpoint(request));
        if (taken) continue;
        rpc_->carrier().loop().backend().write_log(
            fmt::format("sideband: {}\n", taken.error().what()));
        if (number == SIGTERM) std::_Exit(128 + SIGTERM);
    }
}

}  // namespace sideband::cr
