#pragma once

#include <cerrno>
#include <memory>
#include <string>

#include <sideband/core/error.hpp>
#include <sideband/io/host.hpp>

#include "process.hpp"

namespace sideband::io::simulated {

/// Pipes, files and children, as one process has them. Streamed files are on the world's disk.
class process_host final : public host {
public:
    explicit process_host(process& of) noexcept : self_(&of), world_(&of.world()) {}

    file_handle borrow(int descriptor, interest use) override;
    std::array<int, 2> make_pipe(interest /*use*/) override { return world_->network.make_pair(); }
    std::optional<std::array<int, 2>> make_terminal(terminal_size /*size*/) override { return {}; }
    status read(file_handle from, writable_bytes into) noexcept override;
    status write(file_handle to, bytes_view from) noexcept override;
    void enlarge_pipe(int /*descriptor*/) noexcept override {}
    std::optional<terminal_size> terminal_size_of(int /*descriptor*/) noexcept override {
        return {};
    }
    bool is_same_file(int first, int second) noexcept override { return first == second; }

    int create_file(const std::string& path) override { return continue_file(path, 0); }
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
    void make_directories(const std::string& path) override;
    std::string make_unique_directory(const std::string& prefix) override {
        return prefix + std::to_string(++directories_);
    }
    std::vector<std::string> private_directories(const std::string& /*prefix*/) override {
        return {};
    }
    void remove(const std::string& path) noexcept override;
    std::string current_directory() override { return "/"; }

    std::string host_name() override { return std::to_string(self_->host()); }
    std::vector<address> resolve(const std::string& sought, std::uint16_t /*port*/) override {
        throw error(errc::not_found, "the simulator has no host named " + sought);
    }
    int process_id() noexcept override { return self_->id(); }
    bool process_exists(int id) noexcept override { return world_->find(id) != nullptr; }
    std::chrono::system_clock::time_point wall_time() noexcept override {
        return std::chrono::system_clock::time_point(world_->time.now().time_since_epoch());
    }
    void reserve_descriptors(std::size_t /*count*/) override {}
    void yield_processor() noexcept override { world_->time.pass(std::chrono::microseconds(10)); }
    int cpu_count() noexcept override { return 1; }
    int machine_cpu_count() noexcept override { return 1; }
    std::vector<std::vector<int>> cpu_groups(cpu_group /*kind*/) override { return {{0}}; }

    int open_signals(std::span<const int> /*numbers*/) override {
        throw error(errc::not_supported, "a simulated process cannot catch signals");
    }
    status read_signal(int /*descriptor*/) noexcept override { return {.error = EBADF}; }
    void stop_self() noexcept override {}
    std::function<bool()> watch_for_continue() override {
        return [] { return true; };
    }

    std::unique_ptr<keeper> start_keeper(loop& on, custody over,
                                         const std::string& scratch_directory) override;

private:
    process* self_;
    world* world_;
    int directories_ = 0;
};

}  // namespace sideband::io::simulated
