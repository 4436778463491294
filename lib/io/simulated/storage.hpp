#pragma once

#include <sideband/io/storage.hpp>

#include "process.hpp"

namespace sideband::io::simulated {

/// Whether this call to the disk is to fail. Every call of a process that was killed does.
bool meets_disk_error(process& caller) noexcept;

/// The world's disk, as one process uses it. Each call takes time, and may fail.
class process_storage final : public storage {
public:
    explicit process_storage(process& of) noexcept : self_(&of), disk_(&of.world().disk) {}

    std::unique_ptr<side_thread> run_aside(std::function<void()> work) override;
    std::unique_ptr<side_process> run_on_copy(std::span<const bytes_view> /*needed*/,
                                              const std::function<buffer()>& /*work*/) override {
        return nullptr;
    }

    std::unique_ptr<file_writer> create(const std::string& path, std::uint64_t size) override;
    std::unique_ptr<file_reader> open(const std::string& path, std::uint64_t limit) override;
    std::optional<std::uint64_t> size_of(const std::string& path) override;
    std::vector<std::string> list(const std::string& directory) override;
    void make_directory(const std::string& path) override;
    void rename(const std::string& from, const std::string& to) override;
    void sync(const std::string& path) override;
    void remove(const std::string& path) noexcept override;
    std::optional<int> lock(const std::string& path, bytes_view note) override;

private:
    process* self_;
    disk* disk_;
};

}  // namespace sideband::io::simulated
