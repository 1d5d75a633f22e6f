// Finding out that the player has quit the game. The guest and vgc/port.hpp share this one hook:
// with one each, they would take turns to replace each other's, and lose the game's own.
#pragma once

// A game may have this text twice, here and in the header that `vgc cpp` writes.
#ifndef VGC_QUIT_HPP
#define VGC_QUIT_HPP

// From version 0.5 of its API, the SDK tells a game when the player quits it.
#if __has_include("engine/api_version.h")
#include "engine/api_version.h"
#if BLIT_API_VERSION_MAJOR > 0 || BLIT_API_VERSION_MINOR >= 5
#include "32blit.hpp"
#define VGC_HAS_ON_QUIT
#endif
#endif

namespace vgc::detail {

#if defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
constexpr bool is_console = true;
#else
constexpr bool is_console = false;
#endif

enum class QuitWatcher { Guest, Port };

/// Has the SDK call `handler` when the game is quit, after the game's own `on_quit`.
///
/// Call it in every update, since a game may set its own at any time.
inline void watch_for_quit([[maybe_unused]] QuitWatcher watcher,
                           [[maybe_unused]] void (*handler)()) {
#ifdef VGC_HAS_ON_QUIT
  static void (*handlers[2])();
  static void (*game_handler)();
  void (*const ours)() = [] {
    const auto first = game_handler;
    game_handler = nullptr;  // The game's handler may chain back to this one.
    if (first) first();
    for (const auto each : handlers) {
      if (each) each();
    }
  };
  handlers[int(watcher)] = handler;
  if (blit::on_quit != ours) game_handler = blit::on_quit, blit::on_quit = ours;
#endif
}

}  // namespace vgc::detail

#endif
