// Two players in lockstep. docs/guide/two-players.md is the guide.
//
//   vgc::Match match("snake", 1);
//
//   void play(vgc::Tick &tick) { ... }
//   void init() { match.begin(); }
//   void update(uint32_t) { match.update(buttons, play); }
#pragma once

#include <cstdint>

#include "match/session.hpp"
#include "tick.hpp"

namespace vgc {

/// Runs each tick once, when both players' buttons for it are known. So a game keeps its globals,
/// sounds and saves, and a button takes effect after about half a round trip.
///
/// lockstep::Session has `begin`, `begin_alone`, `end`, `me`, `phase` and `status`.
class Match final : public lockstep::Session {
 public:
  /// Two builds play only if both arguments are equal. Raise the version when `play` changes.
  Match(const char *game, uint32_t version) : Session(game, version) {}

  /// Call once in each of the game's updates. Calls `play(Tick &)` for each tick that is due, which
  /// is usually one. Never blocks.
  template <class Play>
  void update(const blit::ButtonState &buttons, Play &&play) {
    const uint32_t recorded = timeline().recorded();
    begin_update(buttons, is_stalled() ? 0 : lockstep::window);
    const bool moved = confirm(play);
    if (is_replay()) {
      while (confirm(play)) {
      }
    } else if (timeline().recorded() > recorded + 1 ||
               trimmer_.take_extra_tick(timeline().ready())) {
      // A clock that catches up runs its extra tick too, or that would add to the input delay.
      confirm(play);
    }
    end_update(moved);
  }

 private:
  static constexpr uint32_t most_added_by_one_wait = 3;

  // Each update that records a tick and runs none adds to the input delay. A pause or a cut says
  // nothing about the round trip, and nor does a clock that is ahead, so those stop the recording.
  [[nodiscard]] bool is_stalled() const {
    const uint32_t run = timeline().run();
    if (run == 0 || run != timeline().received()) return false;
    return idle_updates() == 0 ? timeline().clock.is_ahead()
                               : idle_updates() >= most_added_by_one_wait;
  }

  void on_start() override { trimmer_ = {}; }

  lockstep::DelayTrimmer trimmer_;
};

}  // namespace vgc
