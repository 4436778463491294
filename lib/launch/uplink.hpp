#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "branch.hpp"
#include "combiner.hpp"
#include "sequencer.hpp"

namespace sideband::launch {

/// The place in the tree of a daemon other than the head: it carries the requests between this
/// host and the head, and passes on those of the hosts below.
class uplink final : branch::owner {
public:
    /// Requests for the head that come to `local` go up the tree from now on.
    uplink(oob::rpc& local, const session& own, const bootstrap& orders);
    uplink(uplink&&) = delete;
    ~uplink() { local_->use_tunnel({}); }

    /// Until this daemon is dismissed or cut off from the head. In that case, or if it never
    /// reaches its parent, it dismisses those below it and throws.
    task<> run();

    task<> await_departures() { return below_.await_departures(); }

    /// This host has come that far.
    void reach(const milestone& point);

private:
    void on_ascent(ascent arrived) override;
    void on_child_lost(int daemon, std::string why) override;
    void on_descent(name from, descent arrived);
    void rearrange(name from, const layout& wanted);
    void take(parcel arrived);
    void note_held() noexcept;
    task<> attach();
    task<> pass_up();
    task<> watch_parent();
    bool is_head_standing_still();
    void end(result<> how);
    [[nodiscard]] io::loop& loop() const noexcept { return local_->carrier().loop(); }

    oob::rpc* local_;
    contact first_parent_;
    name parent_;
    branch below_;
    sequencer exchange_;
    combiner held_;
    std::uint64_t edition_ = 0;
    int moves_ = 0;
    int silent_beats_ = 0;
    bool is_silence_expected_ = true;  ///< Until attached, another limit applies.
    std::optional<result<>> outcome_;
    condition filled_;
    condition due_;
    condition ended_;
    scope tasks_;
};

}  // namespace sideband::launch
