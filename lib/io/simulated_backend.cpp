#include <random>
#include <set>
#include <unordered_map>

#include <sideband/core/error.hpp>
#include <sideband/io/simulated_backend.hpp>

#include "simulated_network.hpp"

namespace sideband::io {
namespace {

class simulator final : public simulated_backend {
public:
    explicit simulator(simulation_options options)
        : options_(std::move(options)), random_(options_.seed), network_(options_, random_, now_) {}

    [[nodiscard]] std::string_view name() const noexcept override { return "simulated"; }

    time_point now() noexcept override { return now_ += options_.clock_step; }

    void randomize(writable_bytes bytes) noexcept override {
        for (std::byte& each : bytes) each = static_cast<std::byte>(random_());
    }

    std::vector<std::string> environment() override { return options_.environment; }
    void write_log(std::string_view line) noexcept override { log_ += line; }

    void arm(token id, int descriptor, interest wanted) override {
        armed_[id] = {descriptor, wanted};
        by_descriptor_.emplace(descriptor, id);
        reschedule(id);
    }

    void disarm(token id, int /*descriptor*/) noexcept override {
        const auto entry = armed_.extract(id);
        if (!entry) return;
        by_descriptor_.erase({entry.mapped().descriptor, id});
        by_time_.erase({entry.mapped().due, id});
    }

    std::size_t wait(time_point deadline, std::span<token> ready) override {
        for (const int changed : network_.take_changed()) {
            for (auto each = by_descriptor_.lower_bound({changed, 0});
                 each != by_descriptor_.end() && each->first == changed; ++each)
                reschedule(each->second);
        }
        if (!by_time_.empty()) deadline = std::min(deadline, by_time_.begin()->first);
        if (deadline == never) {
            throw error(errc::deadlock, "every task is waiting, and the network has gone quiet");
        }
        now_ = std::max(now_, deadline);
        std::size_t count = 0;
        while (count < ready.size() && !by_time_.empty() && by_time_.begin()->first <= now_)
            disarm(ready[count++] = by_time_.begin()->second, -1);
        return count;
    }

    void close(int descriptor) noexcept override { network_.close(descriptor); }
    io::network& network() noexcept override { return network_; }

    io::host& host() override {
        if (host_ != nullptr) return *host_;
        throw error(errc::not_supported, "the simulator has no files, signals or child processes");
    }

    void silence(const address& where) override { network_.silence(where); }
    void reset_connections() override { network_.reset_connections(); }
    [[nodiscard]] std::size_t open_sockets() const noexcept override {
        return network_.open_sockets();
    }
    [[nodiscard]] const std::string& log() const noexcept override { return log_; }
    const traffic_count& count_traffic(const address& where) override {
        return network_.count_traffic(where);
    }

    void use_host(io::host* simulated) noexcept override { host_ = simulated; }
    void set_environment(std::vector<std::string> variables) override {
        options_.environment = std::move(variables);
    }
    std::array<int, 2> make_pair() override { return network_.make_pair(); }
    void share(int socket) override { network_.share(socket); }

private:
    struct wanted_event {
        int descriptor;
        interest wanted;
        time_point due = never;
    };

    void reschedule(token id) {
        wanted_event& event = armed_.at(id);
        by_time_.erase({event.due, id});
        event.due = network_.ready_at(event.descriptor, event.wanted);
        if (event.due != never) by_time_.emplace(event.due, id);
    }

    simulation_options options_;
    std::mt19937_64 random_;
    time_point now_;
    simulated_network network_;
    std::unordered_map<token, wanted_event> armed_;
    std::set<std::pair<int, token>> by_descriptor_;
    std::set<std::pair<time_point, token>> by_time_;
    io::host* host_ = nullptr;
    std::string log_;
};

}  // namespace

std::unique_ptr<simulated_backend> simulated_backend::make(simulation_options options) {
    return std::make_unique<simulator>(std::move(options));
}

}  // namespace sideband::io
