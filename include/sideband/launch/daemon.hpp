#pragma once

namespace sideband::launch {

/// Makes this process the daemon that an agent was told to start, as `sideband daemon` does. It
/// takes its orders from standard input, and returns once it has been dismissed or told to end by a
/// signal, and its ranks have gone. Throws if it cannot reach its launcher, or loses it.
void run_daemon();

}  // namespace sideband::launch
