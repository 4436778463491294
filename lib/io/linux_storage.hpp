#pragma once

#include <atomic>

#include <sideband/io/storage.hpp>

namespace sideband::io {

/// linux_transfers.cpp defines `create` and `open`, and linux_side_process.cpp `run_on_copy`.
class linux_storage final : public storage {
public:
    std::unique_ptr<side_thread> run_aside(std::function<void()> work) override;
    std::unique_ptr<side_process> run_on_copy(std::span<const bytes_view> needed,
                                              const std::function<buffer()>& work) override;
    std::unique_ptr<file_writer> create(const std::string& path, std::uint64_t size) override;
    std::unique_ptr<file_reader> open(const std::string& path, std::uint64_t limit) override;
    std::optional<std::uint64_t> size_of(const std::string& path) override;
    std::vector<std::string> list(const std::string& directory) override;
    void make_directory(const std::string& path) override;
    void rename(const std::string& from, const std::string& to) override;
    void sync(const std::string& path) override;
    void remove(const std::string& path) noexcept override;
    std::optional<int> lock(const std::string& path, bytes_view note) override;

    /// Whether transfers may try io_uring.
    std::atomic<bool> may_use_rings = false;
};

}  // namespace sideband::io
