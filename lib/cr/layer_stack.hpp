#pragma once

#include <array>
#include <cstddef>
#include <list>
#include <vector>

#include <sideband/cr/client.hpp>

namespace sideband::cr {

/// A rank's hooks and layers, and how far down them a checkpoint has come.
class layer_stack {
public:
    void add_hook(place at, client::hook act) { hooks_at(at).push_back(std::move(act)); }
    void add_on_top(participant& layer) { layers_.push_back(&layer); }

    /// The first hooks, unless this is a restart, and then each layer.
    task<> quiesce(bool is_restart);

    /// The second hooks, once every rank has quiesced.
    task<> suspend();

    /// Undoes as much as has been done, whatever fails, and then throws the first failure. A
    /// hook or layer that takes longer than `limit` is cancelled.
    task<> resume(occasion outcome, duration limit);

private:
    enum class depth : std::uint8_t { running, quiescing, suspended };

    std::list<client::hook>& hooks_at(place at) { return hooks_[static_cast<std::size_t>(at)]; }
    task<> prepare(place at);

    std::array<std::list<client::hook>, 4> hooks_;  ///< Lists, since a hook may add others.
    std::vector<participant*> layers_;              ///< From the bottom.
    std::vector<participant*> quiesced_;            ///< From the top.
    depth depth_ = depth::running;
};

}  // namespace sideband::cr
