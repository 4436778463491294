#include <sideband/core/error.hpp>
#include <sideband/io/simulated_backend.hpp>

#include "readiness.hpp"

namespace sideband::io {
namespace {

class simulator final : public simulated_backend {
public:
    explicit simulator(simulation_options options)
        : options_(std::move(options)),
          random_(options_.seed),
          network_(options_, random_, now_),
          armed_(network_) {}

    [[nodiscard]] std::string_view name() const noexcept override { return "simulated"; }

    time_point now() noexcept override { return now_ += options_.clock_step; }
    void randomize(writable_bytes bytes) noexcept override { random_.fill(bytes); }
    std::vector<std::string> environment() override { return options_.environment; }
    void write_log(std::string_view line) noexcept override { log_ += line; }

    void arm(token id, int descriptor, interest wanted) override {
        armed_.arm(id, descriptor, wanted);
    }

    void disarm(token id, int /*descriptor*/) noexcept override { armed_.disarm(id); }

    std::size_t wait(time_point deadline, std::span<token> ready) override {
        for (const int changed : network_.take_changed()) armed_.reconsider(changed);
        deadline = std::min(deadline, armed_.next_due());
        if (deadline == never) {
            throw error(errc::deadlock, "every task is waiting, and the network has gone quiet");
        }
        now_ = std::max(now_, deadline);
        return armed_.take(now_, ready);
    }

    void close(int descriptor) noexcept override { network_.close(descriptor); }
    io::network& network() noexcept override { return network_; }

    io::host& host() override {
        throw error(errc::not_supported, "the simulator has no files, signals or child processes");
    }

    void silence(const address& where) override { network_.silence(where); }
    void reset_connections() override { network_.reset_connections(); }
    [[nodiscard]] std::size_t open_sockets() const noexcept override {
        return network_.open_sockets();
    }
    [[nodiscard]] const std::string& log() const noexcept override { return log_; }

private:
    simulation_options options_;
    simulated::chance random_;
    time_point now_;
    simulated::fabric network_;
    simulated::readiness armed_;
    std::string log_;
};

}  // namespace

std::unique_ptr<simulated_backend> simulated_backend::make(simulation_options options) {
    return std::make_unique<simulator>(std::move(options));
}

}  // namespace sideband::io
