#include "bootstrap.hpp"

#include <fmt/format.h>
#include <sodium.h>

#include <sideband/core/text.hpp>

#include "launch/version.hpp"

namespace sideband::launch {
namespace {

constexpr std::size_t longest_greeting = 64;
constexpr std::size_t largest_bootstrap = std::size_t{16} << 20U;

error no_bootstrap() {
    return {errc::invalid_argument,
            "a daemon takes its orders from a launcher, on standard input, and none came"};
}

void fill_from(io::backend& backend, io::file& from, writable_bytes room) {
    while (!room.empty()) {
        const io::status got = from.try_read(room);
        room = room.subspan(got.value);
        if (got.value != 0) continue;
        if (!got.would_block()) throw no_bootstrap();
        std::array<io::backend::token, 1> ready{1};
        backend.arm(ready[0], from.number(), io::interest::read);
        while (backend.wait(never, ready) == 0) {
        }
    }
}

void wipe_bytes(buffer& bytes) noexcept { ::sodium_memzero(bytes.data(), bytes.size()); }

}  // namespace

task<> write_bootstrap(io::file to, bootstrap orders) {
    buffer packed = pack(orders);
    wipe_bytes(orders.secret_material);
    const std::string greeting = fmt::format(
        "{:<{}}\n", fmt::format("sideband {} {}", version, packed.size()), longest_greeting - 1);
    result<> written = co_await as_result(to.write_all(to_bytes(greeting)));
    if (written) written = co_await as_result(to.write_all(packed.bytes()));
    wipe_bytes(packed);
    written.throw_if_failed();
}

bootstrap read_bootstrap(io::backend& backend, int descriptor) {
    io::file from = io::file::borrow(backend, descriptor, io::interest::read);
    buffer greeting(longest_greeting);
    fill_from(backend, from, greeting.bytes());
    const std::vector<std::string_view> words = detail::split(greeting.text(), ' ');
    if (words.size() < 3 || words[0] != "sideband") throw no_bootstrap();
    if (words[1] != version) {
        throw error(errc::version_mismatch,
                    fmt::format("this is version {}, and the launcher is {}", version, words[1]));
    }
    const auto size = detail::parse_number<std::size_t>(words[2]);
    if (!size || *size > largest_bootstrap) throw no_bootstrap();
    buffer packed(*size);
    fill_from(backend, from, packed.bytes());
    auto orders = unpack<bootstrap>(packed.bytes());
    wipe_bytes(packed);
    return orders;
}

}  // namespace sideband::launch
