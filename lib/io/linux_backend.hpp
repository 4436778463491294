#pragma once

#include <sideband/io/backend.hpp>

#include "linux_host.hpp"
#include "linux_imaging.hpp"
#include "linux_network.hpp"
#include "linux_sharing.hpp"
#include "linux_storage.hpp"
#include "waiter.hpp"

namespace sideband::io {

class linux_backend final : public backend {
public:
    void open(backend_choice wanted) override;
    [[nodiscard]] std::string_view name() const noexcept override { return waiter_->name(); }
    [[nodiscard]] std::error_code ring_refusal() const noexcept override { return refusal_; }
    [[nodiscard]] int pollable_descriptor() const noexcept override {
        return waiter_->pollable_descriptor();
    }

    time_point now() noexcept override { return std::chrono::steady_clock::now() + clock_shift_; }
    time_point coarse_now() noexcept override;
    void randomize(writable_bytes bytes) noexcept override;
    std::vector<std::string> environment() override;
    void write_log(std::string_view line) noexcept override;
    void arm(token id, int descriptor, interest wanted) override {
        waiter_->arm(id, descriptor, wanted);
    }
    void disarm(token id, int descriptor) noexcept override { waiter_->disarm(id, descriptor); }
    std::size_t wait(time_point deadline, std::span<token> ready) override;
    void close(int descriptor) noexcept override;
    io::network& network() noexcept override { return network_; }
    io::sharing* sharing() noexcept override { return &sharing_; }
    io::host& host() noexcept override { return host_; }
    io::storage& storage() override { return storage_; }
    io::imaging& imaging() override { return imaging_; }
    void close_down() noexcept override;
    void reopen(time_point stopped_at) override;

private:
    linux_network network_;
    linux_sharing sharing_;
    linux_host host_;
    linux_storage storage_;
    linux_imaging imaging_{network_};
    duration clock_shift_{};
    backend_choice wanted_ = backend_choice::automatic;
    std::error_code refusal_;
    std::unique_ptr<waiter> waiter_;  ///< Null while it is closed down.
};

}  // namespace sideband::io
