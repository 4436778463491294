#include "bootstrap.hpp"

#include <fmt/format.h>
#include <sodium.h>

#include <sideband/core/text.hpp>
#include <sideband/io/retry.hpp>

#include "launch/version.hpp"

namespace sideband::launch {
namespace {

constexpr std::size_t longest_greeting = 64;
constexpr std::size_t largest_bootstrap = std::size_t{16} << 20U;

error no_bootstrap() {
    return {errc::invalid_argument,
            "a daemon takes its orders from a launcher, on standard input, and none came"};
}

task<> fill_from(io::file& from, writable_bytes room) {
    while (!room.empty()) {
        const io::status got = co_await io::retry(from.number(), io::interest::read,
                                                  [&] { return from.try_read(room); });
        if (got.value == 0) throw no_bootstrap();
        room = room.subspan(got.value);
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

task<bootstrap> read_bootstrap(io::file from) {
    buffer greeting(longest_greeting);
    co_await fill_from(from, greeting.bytes());
    const std::vector<std::string_view> words = detail::split(greeting.text(), ' ');
    if (words.size() < 3 || words[0] != "sideband") throw no_bootstrap();
    if (words[1] != version) {
        throw error(errc::version_mismatch,
                    fmt::format("this is version {}, and the launcher is {}", version, words[1]));
    }
    const auto size = detail::parse_number<std::size_t>(words[2]);
    if (!size || *size > largest_bootstrap) throw no_bootstrap();
    buffer packed(*size);
    co_await fill_from(from, packed.bytes());
    auto orders = unpack<bootstrap>(packed.bytes());
    wipe_bytes(packed);
    co_return orders;
}

}  // namespace sideband::launch
