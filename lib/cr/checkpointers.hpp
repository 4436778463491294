#pragma once

#include <array>
#include <span>

#include "checkpointer.hpp"

/// Every checkpointer. Each is one file in checkpointers/, which defines its kind.
namespace sideband::cr {

extern const checkpointer_kind state_kind;
extern const checkpointer_kind criu_kind;

/// Only a program that protects state links these.
inline constexpr std::array state_kinds{&state_kind};

/// Any program may be imaged, so every rank links these: keep what they need small.
inline constexpr std::array image_kinds{&criu_kind};

/// Each throws `invalid_argument` if there is none of that name.
const checkpointer_kind& find_checkpointer(std::string_view called);
inline const checkpointer_kind& find_checkpointer(std::string_view called,
                                                  std::span<const checkpointer_kind* const> among) {
    for (const checkpointer_kind* each : among) {
        if (each->name == called) return *each;
    }
    throw error(errc::invalid_argument, "there is no checkpointer named " + std::string(called));
}

}  // namespace sideband::cr
