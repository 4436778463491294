#pragma once

// IWYU pragma: begin_exports
#include <sideband/core/combine.hpp>
#include <sideband/core/condition.hpp>
#include <sideband/core/pack.hpp>
#include <sideband/core/scope.hpp>
#include <sideband/core/unpack.hpp>
#include <sideband/io/loop.hpp>
#include <sideband/io/signals.hpp>
#include <sideband/io/timers.hpp>
#include <sideband/launcher.hpp>
#include <sideband/node.hpp>
#include <sideband/oob/endpoint.hpp>
// IWYU pragma: end_exports
