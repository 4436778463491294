#include <sideband/oob/streams.hpp>

namespace sideband {

departure_stream::departure_stream(oob::station& at)
    : at_(&at), unread_(std::make_unique<oob::roster::backlog>()) {
    at.roster().report_to(*unread_);
    at.watch_departures(any_job);
}

task<name> departure_stream::next() {
    oob::roster& peers = at_->roster();
    for (;;) {
        while (!unread_->names.empty()) {
            const name gone = unread_->names.front();
            unread_->names.pop_front();
            peers.loss_of(gone);
            if (peers.give_out(gone)) co_return gone;
        }
        if (auto cause = at_->mailbox().hopeless(oob::channel::user, {any_peer, any_tag})) {
            throw error(*cause);
        }
        co_await peers.changed().wait();
    }
}

}  // namespace sideband
