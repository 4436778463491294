#pragma once

#include <sideband/io/backend.hpp>

#include "linux_host.hpp"
#include "linux_imaging.hpp"
#include "linux_network.hpp"
#include "linux_sharing.hpp"
#include "linux_storage.hpp"

namespace sideband::io {

/// All of a real backend except the waiting.
class linux_backend : public backend {
public:
    time_point now() noexcept override { return std::chrono::steady_clock::now() + clock_shift_; }
    time_point coarse_now() noexcept override;
    void randomize(writable_bytes bytes) noexcept override;
    std::vector<std::string> environment() override;
    void write_log(std::string_view line) noexcept override;
    void close(int descriptor) noexcept override;
    io::network& network() noexcept override { return network_; }
    io::sharing* sharing() noexcept override { return &sharing_; }
    io::host& host() noexcept override { return host_; }
    io::storage& storage() override { return storage_; }
    io::imaging& imaging() override { return imaging_; }
    void reopen(time_point stopped_at) override { clock_shift_ += stopped_at - now(); }

private:
    linux_network network_;
    linux_sharing sharing_;
    linux_host host_;
    linux_storage storage_;
    linux_imaging imaging_{network_};
    duration clock_shift_{};
};

}  // namespace sideband::io
