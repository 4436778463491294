#pragma once

#include <chrono>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <sideband/core/setting.hpp>

namespace sideband {

/// Every setting, each declared here and nowhere else. A loop fills those that code has not set
/// from the environment: `receive_budget` from `SIDEBAND_RECEIVE_BUDGET`, and so on.
class settings {
    /// Points into its own `settings`, so assignment leaves it alone.
    struct index : std::vector<any_setting*> {
        index() = default;
        index(const index&) = delete;
        index& operator=(const index& /*other*/) noexcept { return *this; }
        ~index() = default;
    } all_;

public:
    settings();
    settings(const settings& other);
    settings& operator=(const settings& other);
    ~settings();

    /// Sets one by name, from text. Throws `invalid_argument` for a bad name or value.
    void set(std::string_view name, std::string_view text);

    /// Fills those not yet set from `NAME=VALUE` strings.
    void read_environment(std::span<const std::string> environment);

    /// In the order of their declarations.
    [[nodiscard]] std::span<any_setting* const> all() const noexcept;

    setting<log_levels> log{
        all_,
        "log",
        {},
        "What goes to standard error: off, warn, info or debug, for all layers or for one, as in "
        "warn,oob=debug"};
    setting<std::string> runtime_dir{
        all_, "runtime_dir", "",
        "Where sockets and other run-time files go; if empty, XDG_RUNTIME_DIR, TMPDIR or /tmp"};
    setting<std::string> rendezvous{all_, "rendezvous", "",
                                    "Where ranks that another launcher started meet: a file on "
                                    "shared storage, or rank 0's HOST:PORT"};
    setting<std::string> secret_file{
        all_, "secret_file", "",
        "A private file of random bytes, the same for all such ranks; HOST:PORT needs it"};
    setting<duration> rendezvous_timeout{all_, "rendezvous_timeout", std::chrono::minutes(2),
                                         "How long such ranks wait for each other",
                                         std::chrono::milliseconds(1)};
    setting<std::string> checkpoint_dir{all_, "checkpoint_dir", "",
                                        "Where a program that runs alone keeps its snapshots"};
    setting<std::string> checkpoint_signal{
        all_, "checkpoint_signal", "",
        "The signal at which such a program takes one; after SIGTERM it exits with status 75"};
    setting<duration> checkpoint_every{
        all_, "checkpoint_every", duration::zero(),
        "The time between its checkpoints; if 0, it takes none unasked"};
    setting<bool> resume{all_, "resume", false,
                         "Whether it restarts from its newest snapshot; if not, it must have none"};
    setting<backend_choice> backend{
        all_, "backend", backend_choice::automatic,
        "What a loop waits with: io_uring; epoll; or auto, for io_uring unless that is refused"};
    setting<duration> spin{all_, "spin", std::chrono::microseconds(100),
                           "The longest that an idle loop polls before it sleeps; it polls less "
                           "while that does not pay"};
    setting<transport_choice> transport{all_, "transport", transport_choice::automatic,
                                        "What carries messages between ranks of one host: auto, "
                                        "for shared memory once a link is busy; shm, from the "
                                        "start; tcp; or encrypted, for encrypted TCP"};
    setting<bool> plaintext{all_, "plaintext", false,
                            "Whether links between hosts go unencrypted, if both ends say so"};
    setting<std::size_t> receive_budget{
        all_, "receive_budget", std::size_t{256} << 20U,
        "Memory for messages that have arrived and are not yet received", std::size_t{64} << 10U};
    setting<std::size_t> registry_limit{all_, "registry_limit", std::size_t{4} << 30U,
                                        "Memory for the registry's entries, at the head"};
    setting<int> max_connections{
        all_, "max_connections", 0,
        "Connections kept open, or if 0, half the limit on open files; past it the least recently "
        "used closes, and reopens when needed"};
    setting<duration> handshake_timeout{
        all_, "handshake_timeout", std::chrono::seconds(10),
        "How long a connection may take to authenticate, unless it is to or from a live rank",
        std::chrono::milliseconds(1)};
    setting<int> connect_retries{
        all_, "connect_retries", 8,
        "Further rounds of a peer's addresses after the first has failed; pauses double from 10ms"};
    setting<duration> connect_stagger{
        all_, "connect_stagger", std::chrono::milliseconds(100),
        "How long one of a peer's addresses has before the next is tried beside it"};
    setting<std::vector<std::string>> interface_include{
        all_,
        "interface_include",
        {},
        "Interfaces that a wildcard address stands for, as names, globs or subnets; if empty, all"};
    setting<std::vector<std::string>> interface_exclude{
        all_, "interface_exclude", {}, "Interfaces to leave out, in the same forms"};
    setting<sideband::port_range> port_range{
        all_, "port_range", {}, "Ports to listen on, such as 40000-40100; if 0, any"};
    setting<std::size_t> socket_send_buffer{
        all_, "socket_send_buffer", 0, "SO_SNDBUF for each connection; if 0, the kernel tunes it"};
    setting<std::size_t> socket_receive_buffer{all_, "socket_receive_buffer", 0,
                                               "SO_RCVBUF for each connection; if 0, 448KiB on "
                                               "loopback, and elsewhere the kernel tunes it"};
};

}  // namespace sideband
