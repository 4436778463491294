#pragma once

#include <span>
#include <string>
#include <string_view>

#include <sideband/core/task.hpp>
#include <sideband/io/descriptor.hpp>
#include <sideband/io/host.hpp>
#include <sideband/io/retry.hpp>

namespace sideband::io {

/// Signals as something to await. They are blocked in the calling thread, and stay so; make this
/// before starting other threads, which then inherit that.
class signal_stream {
public:
    signal_stream(loop& on, std::span<const int> numbers)
        : host_(&on.backend().host()), descriptor_(on.backend(), host_->open_signals(numbers)) {}

    /// Gives the number of the next signal. Cancelling loses none.
    task<int> next() {
        const status got = co_await retry(descriptor_.number(), interest::read, [this] {
            return host_->read_signal(descriptor_.number());
        });
        if (got.failed()) throw system_failure(got.error, "cannot read signals");
        co_return static_cast<int>(got.value);
    }

private:
    host* host_;
    descriptor descriptor_;
};

/// Such as "SIGKILL".
std::string signal_name(int number);

/// Reads "SIGTERM", "term" or "15". Throws `invalid_argument`.
int parse_signal(std::string_view text);

}  // namespace sideband::io
