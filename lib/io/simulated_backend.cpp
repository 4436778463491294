#include <map>
#include <random>

#include <sideband/core/error.hpp>
#include <sideband/io/simulated_backend.hpp>

#include "simulated_network.hpp"

namespace sideband::io {
namespace {

class simulator final : public simulated_backend {
public:
    explicit simulator(simulation_options options)
        : options_(std::move(options)), random_(options_.seed), network_(options_, random_, now_) {}

    /// Reading the clock moves it on, so that time slices and spins come to an end.
    time_point now() noexcept override { return now_ += std::chrono::microseconds(5); }

    void randomize(writable_bytes bytes) noexcept override {
        for (std::byte& each : bytes) each = static_cast<std::byte>(random_());
    }

    std::vector<std::string> environment() override { return options_.environment; }
    void write_log(std::string_view line) noexcept override { log_ += line; }

    void arm(token id, int descriptor, interest wanted) override {
        armed_[id] = {descriptor, wanted};
    }

    void disarm(token id) noexcept override { armed_.erase(id); }

    std::size_t wait(time_point deadline, std::span<token> ready) override {
        for (const auto& [id, each] : armed_) deadline = std::min(deadline, ready_at(each));
        if (deadline == never) {
            throw error(errc::deadlock, "every task is waiting, and the network has gone quiet");
        }
        now_ = std::max(now_, deadline);
        std::size_t count = 0;
        std::erase_if(armed_, [&](const auto& entry) {
            if (count == ready.size() || ready_at(entry.second) > now_) return false;
            ready[count++] = entry.first;
            return true;
        });
        return count;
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
    struct wanted_event {
        int descriptor;
        interest wanted;
    };

    [[nodiscard]] time_point ready_at(wanted_event event) const {
        return network_.ready_at(event.descriptor, event.wanted);
    }

    simulation_options options_;
    std::mt19937_64 random_;
    time_point now_;
    simulated_network network_;
    std::map<token, wanted_event> armed_;
    std::string log_;
};

}  // namespace

std::unique_ptr<simulated_backend> simulated_backend::make(simulation_options options) {
    return std::make_unique<simulator>(std::move(options));
}

}  // namespace sideband::io
