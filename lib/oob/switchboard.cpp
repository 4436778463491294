#include "switchboard.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "encrypted_link.hpp"
#include "interfaces.hpp"
#include "reach.hpp"

namespace sideband::oob {
namespace {

error no_address(name peer) {
    return {errc::addressee_unknown, fmt::format("no address is known for {}", peer), peer};
}

/// By default, half of the descriptors are left to the rest of the process.
int most_connections(io::loop& loop, const settings& chosen) {
    if (*chosen.max_connections != 0) return *chosen.max_connections;
    return loop.backend().network().descriptor_limit() / 2;
}

}  // namespace

error peer_lost(name peer, std::string_view how) {
    return {errc::peer_lost, fmt::format("peer {} {}", peer, how), peer};
}

switchboard::switchboard(io::loop& loop, name self, const secret& key,
                         const std::vector<io::address>& addresses, int job_size,
                         const settings& chosen)
    : station(self, job_size, *chosen.receive_budget),
      self_{.loop = &loop, .settings = chosen, .key = key, .contact = {self, {}}},
      limit_(loop, most_connections(loop, chosen)) {
    if (auto problem = roster().check_name(self))
        throw error(errc::invalid_argument, problem->what());
    listen(addresses);
}

void switchboard::listen(const std::vector<io::address>& addresses) {
    io::loop& loop = *self_.loop;
    loop.backend().randomize(std::as_writable_bytes(std::span(&self_.incarnation, 1)));

    std::vector<io::listener> listeners = listen_on(loop.backend(), addresses, self_.settings);
    for (const io::listener& each : listeners)
        self_.contact.addresses.push_back(each.local_address());
    if (const auto door = side_door(self_, self_.contact)) {
        try {
            listeners.emplace_back(loop.backend(), *door);
        } catch (const error& failure) {
            self_.log(log_level::warn, "neighbours will use TCP: {}", failure.what());
        }
    }
    acceptor_.emplace(self_, static_cast<acceptor::owner&>(*this), std::move(listeners));
    self_.log(log_level::debug, "listening as {}", self_.contact);
}

void switchboard::detach() {
    shortcuts_ = {};
    acceptor_.reset();
    peers_.clear();
    buried_.clear();
    limit_.forget_seats();
    neighbourhood_.reset();
    self_.contact.addresses.clear();
    self_.key = secret::generate();
}

void switchboard::attach(const secret& key, std::string_view addresses) {
    settings present;
    present.read_environment(self_.loop->backend().environment());
    for (const any_setting* each : present.all()) {
        if (each->is_set()) self_.settings.set(each->name(), each->text());
    }
    // Leave to go unencrypted was given for the old network.
    self_.settings.plaintext = *present.plaintext;
    self_.key = key;
    listen(parse_addresses(addresses));
}

switchboard::~switchboard() { tear_down(); }

remote_peer* switchboard::find(name peer) const noexcept {
    const auto found = peers_.find(peer);
    return found == peers_.end() ? nullptr : found->second.get();
}

remote_peer& switchboard::find_or_add(name peer) {
    std::unique_ptr<remote_peer>& entry = peers_[peer];
    if (!entry) entry = std::make_unique<remote_peer>(*this, peer);
    return *entry;
}

std::optional<error> switchboard::check_addressee(name peer) {
    if (const error* cause = roster().loss_of(peer)) return *cause;
    if (auto problem = roster().check_name(peer)) return problem;
    if (directory_ == nullptr && peer != self_.id() && find(peer) == nullptr)
        return no_address(peer);
    return std::nullopt;
}

peer* switchboard::find_route(name to, outgoing& message) {
    std::optional<error> problem;
    // Closing may itself need the services, so they are the last to stop.
    if (!acceptor_ || (closing_ && channel_of(message.subject()) == channel::user)) {
        problem = endpoint_closed();
    } else if (message.size() > max_message_size) {
        problem = error(errc::limit_exceeded, "a message has at most 1 TiB", to);
    }
    peer* found = find(to);
    if (found == nullptr && !problem) problem = check_addressee(to);
    if (problem) {
        message.fail(std::move(*problem));
        return nullptr;
    }
    if (to == self_.id()) {
        if (!loopback_) loopback_.emplace(to, *self_.loop, mailbox(), scratch());
        found = &*loopback_;
    }
    if (found == nullptr) found = &find_or_add(to);
    if (!closing_) shortcut_to(to) = {to, found};
    return found;
}

void switchboard::set_contact(const sideband::contact& peer) {
    if (!acceptor_) throw endpoint_closed();
    if (const error* cause = roster().loss_of(peer.who)) throw error(*cause);
    if (auto problem = roster().check_name(peer.who)) throw error(*problem);
    if (peer.who == self_.id()) return;
    find_or_add(peer.who).set_addresses(peer.addresses);
    roster().meet(peer.who);
}

bool switchboard::oversees(name peer) const noexcept {
    // The runtime's links are watched by the processes at their two ends.
    if (peer.job == runtime_job || self_.id().job == runtime_job) return true;
    return directory_ != nullptr && directory_->oversees(peer);
}

connection_limit* switchboard::limit_for(name peer) noexcept {
    return peer.job == runtime_job || self_.id().job == runtime_job ? nullptr : &limit_;
}

std::unique_ptr<link> switchboard::make_link(name peer, link_ends ends, handshake opened) {
    io::socket& socket = opened.socket();
    if (auto ciphers = opened.ciphers())
        return std::make_unique<encrypted_link>(ends, std::move(socket), std::move(*ciphers));
    if (opened.way() != passage::unix_socket || !self_.may_share_memory_with(peer))
        return std::make_unique<link>(ends, std::move(socket));
    if (!neighbourhood_) {
        neighbourhood_.emplace(*self_.loop, *self_.loop->backend().sharing(), mailbox(),
                               *self_.settings.transport == transport_choice::shm);
    }
    return std::make_unique<local_link>(ends, std::move(socket), *neighbourhood_,
                                        self_.id() < peer);
}

task<contact> switchboard::locate(name peer) {
    if (directory_ == nullptr) throw no_address(peer);
    co_return co_await directory_->locate(peer);
}

task<duration> switchboard::ping(sideband::contact peer) {
    if (closing_) throw endpoint_closed();
    if (peer.addresses.empty()) {
        if (auto problem = check_addressee(peer.who)) throw error(*problem);
        if (peer.who == self_.id()) co_return duration::zero();
        if (const remote_peer* known = find(peer.who)) peer.addresses = known->addresses();
    }
    if (peer.addresses.empty()) peer = co_await locate(peer.who);
    const time_point start = self_.loop->now();
    co_await reach(self_, peer, duration::max());
    co_return self_.loop->now() - start;
}

answer switchboard::standing(name caller) {
    if (caller == self_.id() || roster().has_gone(caller) || roster().check_name(caller)) {
        return answer::disowned;
    }
    const remote_peer* known = find(caller);
    const bool is_owed = known != nullptr && known->out().has_uncommitted();
    return closing_ && !is_owed ? answer::leaving : answer::proceed;
}

std::optional<answer> switchboard::judge(const note& proof) {
    if (const answer given = standing(proof.from); given != answer::proceed) return given;
    if (const remote_peer* known = find(proof.from)) return known->judge(proof);
    return proof.generation == 0 ? answer::proceed : answer::disowned;
}

task<> switchboard::admit(handshake exchange, note proof) {
    std::optional<answer> verdict = judge(proof);
    for (; !verdict; verdict = judge(proof)) co_await progress_.wait();
    if (verdict == answer::proceed)
        co_return find_or_add(proof.from).adopt(std::move(exchange), proof);
    co_await exchange.send(self_.note_to(proof.from, *verdict));
}

void switchboard::notice_departure(name who, std::string_view how) {
    if (remote_peer* known = find(who)) return known->notice_departure(how);
    if (who != self_.id() && !roster().has_gone(who)) record_departure(who, peer_lost(who, how));
}

void switchboard::record_departure(name peer, const error& cause, bool said_goodbye) {
    self_.log(log_level::info, "{}", cause.what());
    roster().depart(peer, cause, said_goodbye);
    mailbox().announce_departure(peer);
    mailbox().fail_hopeless();
    progress_.notify_all();
}

void switchboard::bury(remote_peer& lost, const error& cause, bool said_goodbye,
                       std::size_t dropped_bytes) {
    const name who = lost.id();
    // Only while closing do we know what has arrived.
    const bool is_in_doubt = closing_ ? dropped_bytes != 0 : lost.out().messages_end() != 0;
    if (is_in_doubt && !said_goodbye && who.job == self_.id().job && tell_severed_)
        tell_severed_(who.rank);
    shortcut_to(who) = {};
    buried_.push_back(std::move(peers_.extract(who).mapped()));
    self_.loop->schedule(*this);
    report_undelivered(who, dropped_bytes, cause);
    record_departure(who, cause, said_goodbye);
}

void switchboard::for_each_send(const std::function<void(name, const outgoing&)>& visit) const {
    const auto visit_peer = [&](const peer& to) {
        to.out().for_each_unfinished([&](const outgoing& message) { visit(to.id(), message); });
    };
    if (loopback_) visit_peer(*loopback_);
    for (const auto& [id, each] : peers_) visit_peer(*each);
}

std::vector<name> switchboard::correspondents() const {
    std::vector<name> found;
    if (loopback_) found.push_back(self_.id());
    for (const auto& [id, each] : peers_) {
        if (each->has_session() || each->out().has_unfinished()) found.push_back(id);
    }
    return found;
}

bool switchboard::is_host_answering(name peer) const noexcept {
    const remote_peer* known = find(peer);
    return known != nullptr && known->is_answering();
}

std::size_t switchboard::connections() const noexcept {
    return static_cast<std::size_t>(
        std::ranges::count_if(peers_, [](auto& each) { return each.second->is_connected(); }));
}

}  // namespace sideband::oob
