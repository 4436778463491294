#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>

#include <sideband/launch/session.hpp>

#include "agents.hpp"
#include "tree_protocol.hpp"

namespace sideband::launch {

/// A daemon's children in the tree: it starts or adopts them, passes parcels down to them, and
/// watches for their loss. It owns the endpoint that faces other hosts.
class branch final : runnable {
public:
    class owner {
    public:
        /// Its parcels' bodies last only for the call.
        virtual void on_ascent(ascent arrived) = 0;
        virtual void on_child_lost(int daemon, std::string why) = 0;

    protected:
        ~owner() = default;
    };

    branch(io::loop& loop, const session& own, tree_rules rules, owner& to);
    branch(branch&&) = delete;
    ~branch() { links_.stop_serving(); }

    [[nodiscard]] oob::rpc& links() noexcept { return links_; }
    [[nodiscard]] const tree_rules& rules() const noexcept { return rules_; }

    /// Makes it so below this daemon.
    void arrange(const layout& wanted);

    /// Passes a parcel on towards those of its daemons that are below this one. What is sent in
    /// one turn of the loop shares a message. Gives the count of children that it goes to.
    int send(parcel sent);

    /// Tells the children whether our silence is to be expected.
    task<> set_silence_expected(bool is_so);

    /// Tells all below to leave, and reports no more losses.
    void dismiss();

    /// Until those that were dismissed have left, or been killed for being slow.
    task<> await_departures();

private:
    struct child {
        enum class stage : std::uint8_t { queued, starting, attached, lost };

        host_entry host;
        stage state = stage::queued;
        int silent_beats = 0;
        descent unsent;
    };

    task<> start(int daemon);
    task<> limit_start(int daemon);
    task<> adopt(int daemon, contact where);
    void on_attach(int daemon);
    void advance(child& which, child::stage to);
    void lose(int daemon, std::string why);
    [[nodiscard]] std::string why_unstarted(const child& which, std::string_view how) const;
    task<> keep_beat();
    task<> await_quiet();
    void transmit(int daemon, child& to);
    void run() noexcept override;

    io::loop* loop_;
    const session* session_;
    tree_rules rules_;
    owner* owner_;
    endpoint endpoint_;
    oob::rpc links_;
    agents agents_;
    std::map<int, child> children_;
    std::unordered_map<int, int> way_to_;  ///< For each daemon below, the child that leads to it.
    int starting_ = 0;
    bool is_silence_expected_ = false;
    bool is_dismissed_ = false;
    condition changed_;
    scope tasks_;
};

}  // namespace sideband::launch
