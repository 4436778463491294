#pragma once

#include <map>

#include <sideband/oob/endpoint.hpp>

namespace test {

/// Stands in for the daemons: knows every address, and vouches for every process until told.
class registrar final : public sideband::oob::directory {
public:
    registrar() = default;
    registrar(registrar&&) = delete;
    virtual ~registrar() = default;

    void vouch_for(const sideband::contact& process) { contacts_[process.who] = process; }

    void enrol(sideband::endpoint& member) {
        vouch_for(member.contact());
        member.station().use_directory(*this);
    }

    sideband::task<sideband::contact> locate(sideband::name peer) override {
        const auto found = contacts_.find(peer);
        if (found != contacts_.end()) co_return found->second;
        throw sideband::error(sideband::errc::addressee_unknown, "no such process", peer);
    }

    [[nodiscard]] bool oversees(sideband::name peer) const noexcept override {
        return contacts_.contains(peer);
    }

    void watch_departures(sideband::job_id /*job*/) override {}

private:
    std::map<sideband::name, sideband::contact> contacts_;
};

}  // namespace test
