#include "simulated_host.hpp"

#include <csignal>

#include <sideband/core/condition.hpp>
#include <sideband/core/scope.hpp>
#include <sideband/io/descriptor.hpp>

namespace sideband::io {

struct simulated_host::process {
    process(loop& on, simulated_keeper& kept_by, child_id known_as, child_spec given)
        : parent(&kept_by), child(known_as), spec(std::move(given)), running(on) {}

    simulated_keeper* parent;  ///< Null once that has gone.
    child_id child;
    child_spec spec;
    std::array<descriptor, 3> streams;
    bool is_disowned = false;
    scope running;
};

class simulated_host::simulated_keeper final : public keeper {
public:
    explicit simulated_keeper(simulated_host& on) noexcept : host_(&on) {}

    ~simulated_keeper() override {
        for (const auto& [child, id] : std::exchange(children_, {})) {
            const auto found = host_->processes_.find(id);
            if (found == host_->processes_.end()) continue;
            found->second->parent = nullptr;
            if (!found->second->is_disowned) host_->kill(id, SIGKILL);
        }
    }

    task<> spawn(child_id child, const child_spec& spec, std::array<int, 3> streams) override {
        const int id = children_[child] = ++host_->last_process_;
        process& made =
            *(host_->processes_[id] = std::make_unique<process>(*host_->loop_, *this, child, spec));
        for (std::size_t i = 0; i < streams.size(); ++i) {
            if (streams.at(i) < 0) continue;
            host_->backend_->share(streams.at(i));
            made.streams.at(i) = descriptor(*host_->backend_, streams.at(i));
        }
        made.running.spawn(host_->live(id, made));
        report({child, child_event::kind::started, id});
        co_return;
    }

    task<> signal(std::vector<child_id> children, int number) override {
        for (const child_id each : children) {
            if (children_.contains(each)) host_->kill(children_.at(each), number);
        }
        co_return;
    }

    task<> release(std::vector<child_id> children) override {
        return signal(std::move(children), SIGKILL);
    }

    task<> disown(child_id child) override {
        const auto found = host_->processes_.find(children_.at(child));
        if (found != host_->processes_.end()) found->second->is_disowned = true;
        co_return;
    }

    task<std::vector<child_event>> events() override {
        while (unread_.empty()) co_await reported_.wait();
        co_return std::exchange(unread_, {});
    }

    void report(const child_event& event) {
        unread_.push_back(event);
        reported_.notify_all();
    }

private:
    simulated_host* host_;
    std::map<child_id, int> children_;
    std::vector<child_event> unread_;
    condition reported_;
};

simulated_host::simulated_host(loop& on, simulated_backend& backend, program run)
    : loop_(&on), backend_(&backend), run_(std::move(run)) {
    backend.use_host(this);
}

simulated_host::~simulated_host() {
    while (!processes_.empty()) kill(processes_.begin()->first, SIGKILL);
    backend_->use_host(nullptr);
}

std::unique_ptr<keeper> simulated_host::start_keeper(loop& /*on*/, custody /*over*/,
                                                     const std::string& /*scratch_directory*/) {
    return std::make_unique<simulated_keeper>(*this);
}

task<> simulated_host::live(int id, process& self) {
    backend_->set_environment(self.spec.environment);
    const std::array streams{self.streams[0].number(), self.streams[1].number(),
                             self.streams[2].number()};
    const result<int> status = co_await as_result(run_(id, self.spec, streams));
    if (!status) backend_->write_log(std::string(status.error().what()) + '\n');
    end(id, child_event::kind::exited, status ? *status : 1);
}

void simulated_host::kill(int process, int signal) {
    const auto found = processes_.find(process);
    if (found == processes_.end() || signal == SIGCONT) return;
    found->second->running.clear();
    end(process, child_event::kind::signalled, signal);
}

void simulated_host::end(int id, child_event::kind how, int value) {
    last_ended_ = std::move(processes_.extract(id).mapped());
    last_ended_->streams = {};
    if (last_ended_->parent == nullptr) return;
    last_ended_->parent->report({last_ended_->child, how, value});
    last_ended_->parent->report({last_ended_->child, child_event::kind::group_empty});
}

file_handle simulated_host::borrow(int descriptor, interest /*use*/) {
    backend_->share(descriptor);
    return {descriptor};
}

status simulated_host::read(file_handle from, writable_bytes into) noexcept {
    return backend_->network().receive(from.number, std::span(&into, 1));
}

status simulated_host::write(file_handle to, bytes_view from) noexcept {
    const status sent = backend_->network().send(to.number, std::span(&from, 1));
    return sent.error == ECONNRESET ? status{.error = EPIPE} : sent;
}

int simulated_host::continue_file(const std::string& path, std::uint64_t /*size*/) {
    return create_file(path);
}

int simulated_host::create_file(const std::string& path) {
    throw error(errc::not_supported, "the simulator cannot stream to " + path);
}

void simulated_host::write_file(const std::string& path, bytes_view contents) {
    files_[path] = std::make_shared<buffer>(contents);
}

buffer simulated_host::read_file(const std::string& path, std::size_t /*limit*/) {
    return buffer(map_file(path).bytes());
}

shared_bytes simulated_host::map_file(const std::string& path) {
    const auto found = files_.find(path);
    if (found == files_.end()) throw system_failure(ENOENT, "cannot read " + path);
    return {found->second, found->second->bytes()};
}

std::shared_ptr<std::byte> simulated_host::share_file(const std::string& path, std::size_t size) {
    std::shared_ptr<buffer>& file = files_[path];
    if (!file) file = std::make_shared<buffer>(size);
    return {file, file->data()};
}

std::string simulated_host::make_unique_directory(const std::string& prefix) {
    return prefix + std::to_string(++directories_);
}

void simulated_host::remove(const std::string& path) noexcept {
    files_.erase(path);
    files_.erase(files_.lower_bound(path + '/'), files_.lower_bound(path + char{'/' + 1}));
}

std::chrono::system_clock::time_point simulated_host::wall_time() noexcept {
    return std::chrono::system_clock::time_point(loop_->now().time_since_epoch());
}

int simulated_host::open_signals(std::span<const int> /*numbers*/) {
    throw error(errc::not_supported, "a simulated process cannot catch signals");
}

}  // namespace sideband::io
