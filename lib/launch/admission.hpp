#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include <sideband/oob/contact.hpp>
#include <sideband/oob/secret.hpp>

#include "../io/background_loop.hpp"
#include "placement.hpp"

namespace sideband::launch {

/// Where to listen in order to be reached by the job, and from no further.
constexpr std::string_view listen_addresses(bool is_on_one_host) noexcept {
    return is_on_one_host ? "127.0.0.1:0" : "[::]:0";
}

/// All that a process needs in order to join its job, however it was started.
struct admission {
    admission(name own_name, int job_size, const secret& job_key) noexcept
        : self(own_name), size(job_size), key(job_key) {}

    name self;
    int size;
    secret key;
    std::optional<contact> daemon;  ///< Or the head. Empty if the process is alone.
    std::string_view addresses;
    bool makes_images = false;

    // If another launcher started it:
    bool is_adopted = false;
    bool is_crowded = false;
    std::unique_ptr<io::background_loop> own_head;  ///< At rank 0. It ends once all have gone.
    std::unique_ptr<io::background_loop> vigil;     ///< It ends if the head goes silent.
};

/// For a process that one of our daemons started.
admission launched_admission(io::loop& loop, const placement& place);

}  // namespace sideband::launch
