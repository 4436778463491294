#pragma once

#include <optional>

#include <sys/resource.h>

#include <sideband/io/host.hpp>

namespace sideband::io {

/// linux_streams.cpp, linux_files.cpp, linux_process.cpp and linux_topology.cpp each define a part.
class linux_host final : public host {
public:
    file_handle borrow(int descriptor, interest use) override;
    std::array<int, 2> make_pipe(interest use) override;
    std::optional<std::array<int, 2>> make_terminal(terminal_size size) override;
    status read(file_handle from, writable_bytes into) noexcept override;
    status write(file_handle to, bytes_view from) noexcept override;
    void enlarge_pipe(int descriptor) noexcept override;
    std::optional<terminal_size> terminal_size_of(int descriptor) noexcept override;
    bool is_same_file(int first, int second) noexcept override;

    int create_file(const std::string& path) override;
    int continue_file(const std::string& path, std::uint64_t size) override;
    void write_file(const std::string& path, bytes_view contents) override;
    buffer read_file(const std::string& path, std::size_t limit) override;
    buffer read_private_file(const std::string& path, std::size_t limit) override;
    void replace_file(const std::string& path, bytes_view contents) override;
    shared_bytes map_file(const std::string& path) override;
    std::shared_ptr<std::byte> share_file(const std::string& path, std::size_t size) override;
    void make_directories(const std::string& path) override;
    std::string make_unique_directory(const std::string& prefix) override;
    std::vector<std::string> private_directories(const std::string& prefix) override;
    void remove(const std::string& path) noexcept override;
    std::string current_directory() override;

    std::string host_name() override;
    std::vector<address> resolve(const std::string& sought, std::uint16_t port) override;
    int process_id() noexcept override;
    bool process_exists(int id) noexcept override;
    std::chrono::system_clock::time_point wall_time() noexcept override;
    void reserve_descriptors(std::size_t count) override;
    void yield_processor() noexcept override;
    int cpu_count() noexcept override;
    int machine_cpu_count() noexcept override;
    std::vector<std::vector<int>> cpu_groups(cpu_group kind) override;
    int open_signals(std::span<const int> numbers) override;
    status read_signal(int descriptor) noexcept override;
    void stop_self() noexcept override;
    std::function<bool()> watch_for_continue() override;
    std::unique_ptr<keeper> start_keeper(loop& on, custody over,
                                         const std::string& scratch_directory) override;

private:
    std::optional<rlimit> original_limit_;  ///< On open files, which children get back.
};

}  // namespace sideband::io
