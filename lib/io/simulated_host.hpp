#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include <sideband/core/error.hpp>
#include <sideband/io/host.hpp>
#include <sideband/io/keeper.hpp>
#include <sideband/io/loop.hpp>
#include <sideband/io/simulated_backend.hpp>

namespace sideband::io {

/// Files and processes for the simulator, for as long as this lives. All processes share one loop
/// and one set of files. A process is a task, and any signal that would end a real one destroys it.
class simulated_host final : public host {
public:
    /// Runs the child with that process id, and gives its exit code. The backend's environment is
    /// the child's until it first suspends. `streams` are closed when it ends.
    using program =
        std::function<task<int>(int id, const child_spec& spec, std::array<int, 3> streams)>;

    simulated_host(loop& on, simulated_backend& backend, program run);
    simulated_host(simulated_host&&) = delete;
    ~simulated_host();

    int process_id() noexcept override { return 1; }
    bool process_exists(int id) noexcept override { return processes_.contains(id); }
    [[nodiscard]] std::size_t process_count() const noexcept { return processes_.size(); }

    /// It must not be the caller.
    void kill(int process, int signal);

    file_handle borrow(int descriptor, interest use) override;
    std::array<int, 2> make_pipe(interest /*use*/) override { return backend_->make_pair(); }
    std::optional<std::array<int, 2>> make_terminal(terminal_size /*size*/) override { return {}; }
    status read(file_handle from, writable_bytes into) noexcept override;
    status write(file_handle to, bytes_view from) noexcept override;
    void enlarge_pipe(int /*descriptor*/) noexcept override {}
    std::optional<terminal_size> terminal_size_of(int /*descriptor*/) noexcept override {
        return {};
    }
    bool is_same_file(int first, int second) noexcept override { return first == second; }

    int create_file(const std::string& path) override;
    int continue_file(const std::string& path, std::uint64_t size) override;
    void write_file(const std::string& path, bytes_view contents) override;
    buffer read_file(const std::string& path, std::size_t limit) override;
    buffer read_private_file(const std::string& path, std::size_t limit) override {
        return read_file(path, limit);
    }
    void replace_file(const std::string& path, bytes_view contents) override {
        write_file(path, contents);
    }
    shared_bytes map_file(const std::string& path) override;
    std::shared_ptr<std::byte> share_file(const std::string& path, std::size_t size) override;
    void make_directories(const std::string& /*path*/) override {}
    std::string make_unique_directory(const std::string& prefix) override;
    std::vector<std::string> private_directories(const std::string& /*prefix*/) override {
        return {};
    }
    void remove(const std::string& path) noexcept override;
    std::string current_directory() override { return "/"; }

    std::string host_name() override { return "simulator"; }
    std::vector<address> resolve(const std::string& sought, std::uint16_t /*port*/) override {
        throw error(errc::not_found, "the simulator has no host named " + sought);
    }
    std::chrono::system_clock::time_point wall_time() noexcept override;
    void reserve_descriptors(std::size_t /*count*/) override {}
    void yield_processor() noexcept override {}
    int cpu_count() noexcept override { return 1; }
    int machine_cpu_count() noexcept override { return 1; }
    std::vector<std::vector<int>> cpu_groups(cpu_group /*kind*/) override { return {{0}}; }
    int open_signals(std::span<const int> numbers) override;
    status read_signal(int /*descriptor*/) noexcept override { return {.error = EBADF}; }
    void stop_self() noexcept override {}
    std::function<bool()> watch_for_continue() override {
        return [] { return true; };
    }
    std::unique_ptr<keeper> start_keeper(loop& on, custody over,
                                         const std::string& scratch_directory) override;

private:
    class simulated_keeper;
    struct process;

    task<> live(int id, process& self);
    void end(int id, child_event::kind how, int value);

    loop* loop_;
    simulated_backend* backend_;
    program run_;
    std::map<std::string, std::shared_ptr<buffer>> files_;
    std::uint64_t directories_ = 0;
    int last_process_ = 1;
    std::map<int, std::unique_ptr<process>> processes_;
    std::unique_ptr<process> last_ended_;  ///< It cannot be destroyed by its own task.
};

}  // namespace sideband::io
