#include <csignal>

#include <unistd.h>

#include <sideband/core/combine.hpp>
#include <sideband/io/signals.hpp>
#include <sideband/launch/daemon.hpp>

#include "cr/launched_job.hpp"
#include "launch/remote_daemon.hpp"
#include "pmi/service.hpp"

namespace sideband::launch {
namespace {

std::unique_ptr<host_service> add_later_layers(oob::rpc& over, const session& own) {
    cr::serve_host_checks(over);
    return pmi::make_service(over, own);
}

/// They say which backend to use, so this waits on the one that is never refused.
bootstrap await_orders() {
    const std::unique_ptr<io::backend> backend = io::make_linux_backend();
    backend->open(backend_choice::epoll);
    return read_bootstrap(*backend, STDIN_FILENO);
}

task<> await_order_to_end(io::signal_stream& signals) {
    // Our standard error leads to the parent, which we may outlive.
    for (int number = SIGPIPE; number == SIGPIPE;) number = co_await signals.next();
}

task<> serve_until_signalled(io::loop& loop, bootstrap orders) {
    static constexpr std::array watched{SIGTERM, SIGINT, SIGHUP, SIGPIPE};
    io::signal_stream signals(loop, watched);
    task<> serving = serve_as_daemon(loop, std::move(orders), add_later_layers);
    co_await race(std::move(serving), await_order_to_end(signals));
}

}  // namespace

void run_daemon() {
    bootstrap orders = await_orders();
    std::unique_ptr<io::backend> backend = io::make_linux_backend();
    settings chosen;
    for (const auto& [setting, text] : orders.rules.settings) chosen.set(setting, text);
    // This host knows its own interfaces and directories best.
    settings own;
    own.read_environment(backend->environment());
    for (const any_setting* each : own.all()) {
        if (each->is_set()) chosen.set(each->name(), each->text());
    }
    chosen.spin = duration::zero();
    io::loop loop(std::move(backend), chosen);
    loop.run(serve_until_signalled(loop, std::move(orders)));
}

}  // namespace sideband::launch
