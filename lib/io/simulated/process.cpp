#include "process.hpp"

#include <csignal>

#include <fmt/format.h>

#include "host.hpp"
#include "storage.hpp"

namespace sideband::io::simulated {
namespace {

/// A loop that always has work lets the others run after so many turns.
constexpr int most_polls_in_a_row = 8;

class process_backend final : public backend, io::network {
public:
    explicit process_backend(process& of) noexcept
        : self_(&of), world_(&of.world()), host_(of), storage_(of) {}

    [[nodiscard]] std::string_view name() const noexcept override { return "simulated"; }
    time_point now() noexcept override { return world_->time.now(); }
    time_point coarse_now() noexcept override {
        return std::chrono::floor<std::chrono::milliseconds>(now());
    }

    void randomize(writable_bytes bytes) noexcept override { world_->random.fill(bytes); }
    std::vector<std::string> environment() override { return self_->spec().environment; }

    void write_log(std::string_view line) noexcept override {
        if (self_->is_killed()) return;
        world_->log +=
            fmt::format("{:>12} process {} on {}: {}", format_duration(now().time_since_epoch()),
                        self_->id(), self_->host(), line);
    }

    void arm(token id, int descriptor, interest wanted) override {
        self_->arm(id, descriptor, wanted);
    }
    void disarm(token id, int /*descriptor*/) noexcept override { self_->disarm(id); }
    std::size_t wait(time_point deadline, std::span<token> ready) override {
        return self_->wait(deadline, ready);
    }
    void close(int descriptor) noexcept override { self_->close(descriptor); }

    io::network& network() noexcept override { return *this; }
    io::host& host() override { return host_; }
    io::storage& storage() override { return storage_; }

private:
    status listen(const address& where, socket_options /*options*/) override {
        return world_->network.listen_on(self_->host(), where);
    }
    status accept(int listener) override { return world_->network.accept(listener); }
    status connect(const address& to, socket_options /*options*/) override {
        return world_->network.connect_from(self_->host(), to);
    }
    status receive(int socket, std::span<const writable_bytes> into) noexcept override {
        return world_->network.receive(socket, into);
    }
    status send(int socket, std::span<const bytes_view> from) noexcept override {
        return self_->send(socket, from);
    }
    void stop_sending(int socket) noexcept override { world_->network.stop_sending(socket); }
    void stop_listening(int /*listener*/) noexcept override {}
    std::size_t unacknowledged(int socket) noexcept override {
        return world_->network.unacknowledged(socket);
    }
    address local_address(int socket) override { return world_->network.local_address(socket); }
    std::vector<interface> interfaces() override { return {{"eth0", address_of(self_->host())}}; }

    process* self_;
    world* world_;
    process_host host_;
    process_storage storage_;
};

}  // namespace

process::process(simulated::world& in, int id, int host, world::program run, child_spec spec,
                 std::array<int, 3> streams)
    : world_(&in),
      id_(id),
      host_(host),
      spec_(std::move(spec)),
      streams_(streams),
      armed_(in.network),
      main_(in.time, [this, run = std::move(run)] { live(run); }) {
    for (const int each : streams_) {
        if (each >= 0) in.network.share(each);
    }
}

std::unique_ptr<backend> process::make_backend() {
    return std::make_unique<process_backend>(*this);
}

void process::live(const world::program& run) noexcept {
    int code = 1;
    world_->time.pass(world_->random.up_to(10 * world_->weather.max_lag));
    try {
        if (!is_killed()) code = run(*this);
    } catch (const std::exception& failure) {
        make_backend()->write_log(fmt::format("{}\n", failure.what()));
    } catch (const killed&) {  // NOLINT(bugprone-empty-catch): its signal is known.
    }
    for (const int each : streams_) {
        if (each >= 0) close(each);
    }
    if (on_end && is_killed()) on_end(child_event::kind::signalled, fatal_signal_);
    if (on_end && !is_killed()) on_end(child_event::kind::exited, code);
    world_->just_ended_ = id_;
}

void process::signal(int number) {
    if (number == SIGSTOP || number == SIGCONT) {
        is_stopped_ = number == SIGSTOP;
    } else if (!is_killed()) {
        fatal_signal_ = number;
    }
    nudge();
}

void process::nudge() {
    is_nudged_ = true;
    main_.wake_by(with_lag(next_turn(never)));
}

void process::reconsider(int descriptor) {
    armed_.reconsider(descriptor);
    main_.wake_by(with_lag(next_turn(never)));
}

void process::arm(backend::token token, int descriptor, interest wanted) {
    world_->watch(descriptor, id_);
    armed_.arm(token, descriptor, wanted);
}

time_point process::next_turn(time_point deadline) const noexcept {
    if (is_killed()) return world_->time.now();
    if (is_stopped_) return never;
    return std::max(busy_until_, is_nudged_ ? time_point() : std::min(deadline, armed_.next_due()));
}

time_point process::with_lag(time_point due) noexcept {
    if (due == never) return never;
    return std::max(due, world_->time.now()) + world_->random.up_to(world_->weather.max_lag);
}

std::size_t process::wait(time_point deadline, std::span<backend::token> ready) {
    timeline& time = world_->time;
    if (++polls_in_a_row_ > most_polls_in_a_row) stall_until(time.now() + duration(1));
    world_->pass_on_changes();
    while (next_turn(deadline) > time.now()) {
        polls_in_a_row_ = 0;
        time.sleep_until(with_lag(next_turn(deadline)));
    }
    if (is_killed()) throw killed();
    is_nudged_ = false;
    return armed_.take(time.now(), ready);
}

status process::send(int socket, std::span<const bytes_view> from) noexcept {
    if (is_killed()) return {.error = EAGAIN};
    const status sent = world_->network.send(socket, from);
    std::size_t left = sent.value;
    for (const bytes_view piece : from) {
        const bytes_view taken = piece.first(std::min(left, piece.size()));
        world_->digest(std::hash<std::string_view>()(to_text(taken)));
        left -= taken.size();
    }
    return sent;
}

int process::hold(disk::node_pointer file) {
    files_[++last_file_] = std::move(file);
    return last_file_;
}

disk::node* process::file_at(int descriptor) const noexcept {
    const auto found = files_.find(descriptor);
    return found == files_.end() ? nullptr : found->second.get();
}

void process::close(int descriptor) noexcept {
    if (files_.erase(descriptor) == 0) world_->network.close(descriptor);
}

}  // namespace sideband::io::simulated
