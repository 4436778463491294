#include <fmt/format.h>

#include <sideband/io/file.hpp>
#include <sideband/io/retry.hpp>

namespace sideband::io {

file file::borrow(backend& owner, int descriptor, interest use) {
    constexpr std::array standard{"standard input", "standard output", "standard error"};
    const file_handle copy = owner.host().borrow(descriptor, use);
    return {owner, copy,
            descriptor < 3 ? standard[descriptor] : fmt::format("descriptor {}", descriptor)};
}

task<> file::write_all(bytes_view from) {
    while (!from.empty()) {
        const status written = co_await retry(
            number(), interest::write, [&] { return note_size(host_->write(handle_, from)); });
        if (written.failed()) throw system_failure(written.error, "cannot write to " + label_);
        from = from.subspan(written.value);
    }
}

}  // namespace sideband::io
