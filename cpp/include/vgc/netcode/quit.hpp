// Finding out that the player has quit the game.
#pragma once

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

/// Has the SDK call `owner.quit()` when the game is quit, after the game's own `on_quit`.
///
/// Call it in every update, since a game may set its own at any time.
template <class Owner>
void watch_for_quit([[maybe_unused]] Owner &owner) {
#ifdef VGC_HAS_ON_QUIT
  static Owner *current_owner;
  static void (*game_handler)();
  void (*const ours)() = [] {
    const auto first = game_handler;
    game_handler = nullptr;  // The game's handler may chain back to this one.
    if (first) first();
    current_owner->quit();
  };
  current_owner = &owner;
  if (blit::on_quit != ours) game_handler = blit::on_quit, blit::on_quit = ours;
#endif
}

}  // namespace vgc::detail
