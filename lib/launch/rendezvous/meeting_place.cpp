#include "meeting_place.hpp"

#include <algorithm>

#include <fmt/format.h>

#include <sideband/core/pack.hpp>
#include <sideband/core/text.hpp>
#include <sideband/core/unpack.hpp>
#include <sideband/io/host.hpp>

namespace sideband::launch {
namespace {

class shared_file final : public meeting_place {
public:
    shared_file(io::loop& loop, bool is_on_one_host)
        : loop_(&loop),
          path_(*loop.settings().rendezvous),
          base_(read_secret_file(loop)),
          is_on_one_host_(is_on_one_host) {}

    ~shared_file() override {
        try {
            // A later run may have taken the path over.
            if (!published_.empty() && read().text() == published_) files().remove(path_);
        } catch (const error& problem) {
            loop_->log(layer::launch, log_level::info, "{}", problem.what());
        }
    }

    lobby_pass prepare() override {
        try {
            // A slip in the path must not cost the user a file.
            const buffer old = read_even_if_public();
            if (!old.empty()) check_heading(old.text());
        } catch (const error& problem) {
            if (problem.code() != std::errc::no_such_file_or_directory)
                loop_->settings().rendezvous.refuse(path_, problem.what());
        }
        seed_ = random_seed(*loop_);
        return {derive_key(base_, seed_), parse_addresses(listen_addresses(is_on_one_host_))};
    }

    void publish(const contact& lobby) override {
        published_ = fmt::format("{}{}", heading, pack(seed_, lobby.addresses).text());
        files().replace_file(path_, to_bytes(published_));
        // The others will refuse it if the file system keeps no modes, so say that now.
        static_cast<void>(read());
    }

    lobby_pass look_up() override {
        const buffer contents = read();
        check_heading(contents.text());
        const auto [seed, addresses] =
            unpack<key_seed, std::vector<io::address>>(contents.bytes().subspan(heading.size()));
        return {derive_key(base_, seed), addresses};
    }

    [[nodiscard]] bool can_be_stale() const noexcept override { return true; }

private:
    static constexpr std::string_view heading = "sideband rendezvous\n";
    static constexpr std::size_t longest = std::size_t{64} << 10U;

    static void check_heading(std::string_view contents) {
        if (!contents.starts_with(heading))
            throw error(errc::conflict, "it exists, and is not a rendezvous file");
    }

    [[nodiscard]] io::host& files() const { return loop_->backend().host(); }
    [[nodiscard]] buffer read() const { return files().read_private_file(path_, longest); }

    /// Still never a device or a pipe, which would pass for empty, or block.
    [[nodiscard]] buffer read_even_if_public() const {
        try {
            return read();
        } catch (const error& problem) {
            if (problem.code() != std::errc::permission_denied) throw;
            return files().read_file(path_, longest);
        }
    }

    io::loop* loop_;
    std::string path_;
    std::optional<secret> base_;
    bool is_on_one_host_;
    key_seed seed_{};
    std::string published_;
};

class known_port final : public meeting_place {
public:
    known_port(io::loop& loop, bool is_on_one_host)
        : machine_(&loop.backend().host()),
          key_(required_secret(loop)),
          is_on_one_host_(is_on_one_host) {
        const setting<std::string>& given = loop.settings().rendezvous;
        const std::size_t colon = given->rfind(':');
        host_ = given->substr(0, colon);
        port_ = detail::parse_number<std::uint16_t>(given->substr(colon + 1)).value_or(0);
        if (host_.starts_with('[') && host_.ends_with(']')) {
            host_ = host_.substr(1, host_.size() - 2);
        } else if (host_.find(':') != std::string::npos) {
            host_.clear();
        }
        if (host_.empty() || port_ == 0)
            given.refuse(*given, "expected HOST:PORT, [IPV6]:PORT, or a path such as ./FILE");
    }

    lobby_pass prepare() override {
        if (is_on_one_host_ || !is_named()) return look_up();
        // A host's name may mean one of its addresses to itself, and another to the rest.
        return {key_, parse_addresses(fmt::format("[::]:{}", port_))};
    }

    lobby_pass look_up() override {
        std::vector<io::address> found = machine_->resolve(host_, port_);
        // Debian gives a host's own name as 127.0.1.1, which is no interface's address.
        const auto is_loopback = [](const io::address& each) { return each.is_loopback(); };
        if (is_named() && std::ranges::any_of(found, is_loopback))
            found = parse_addresses(fmt::format("127.0.0.1:{}", port_));
        return {key_, std::move(found)};
    }

    [[nodiscard]] bool can_be_stale() const noexcept override { return false; }

private:
    static secret required_secret(io::loop& loop) {
        if (const std::optional<secret> key = read_secret_file(loop)) return *key;
        throw error(errc::invalid_argument,
                    fmt::format("a rendezvous at a host and port needs {} too: a private file of "
                                "random bytes, the same on every host",
                                loop.settings().secret_file.variable()));
    }

    [[nodiscard]] bool is_named() const noexcept {
        return host_ != "localhost" && host_.find(':') == std::string::npos &&
               host_.find_first_not_of("0123456789.") != std::string::npos;
    }

    io::host* machine_;
    secret key_;
    bool is_on_one_host_;
    std::string host_;
    std::uint16_t port_ = 0;
};

}  // namespace

std::unique_ptr<meeting_place> meeting_place::from_settings(io::loop& loop,
                                                            const foreign_rank& self) {
    const settings& chosen = loop.settings();
    const std::string& place = *chosen.rendezvous;
    if (place.empty()) {
        // Several jobs of one would each give a wrong answer.
        throw error(errc::invalid_argument,
                    fmt::format("{} says that there are {} ranks, but SIDEBAND_SESSION is not set, "
                                "so they need a place to meet. Set {} to a file on storage that "
                                "they share, or to rank 0's HOST:PORT together with {}. To run "
                                "alone, set SIDEBAND_SIZE=1.",
                                self.size_variable, self.size, chosen.rendezvous.variable(),
                                chosen.secret_file.variable()));
    }
    if (place.find(':') == std::string::npos ||
        (place.find('/') != std::string::npos && place.find("://") == std::string::npos))
        return std::make_unique<shared_file>(loop, self.is_on_one_host);
    return std::make_unique<known_port>(loop, self.is_on_one_host);
}

}  // namespace sideband::launch
