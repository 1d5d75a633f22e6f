// Two players with rollback. docs/guide/two-players.md is the guide.
//
//   vgc::Rollback<State> match("sumo", 1);
//
//   void play(State &state, vgc::Tick &tick) { ... }
//   void init() { match.begin(); }
//   void update(uint32_t) { match.update(buttons, play); }
//   void render(uint32_t) { draw(match.state()); }
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <new>
#include <type_traits>

#include "match/session.hpp"
#include "tick.hpp"

namespace vgc {

/// Shows our own buttons at once, by guessing that the other player's have not changed. After a
/// wrong guess it goes back to the last confirmed state, and runs the ticks since then again. So
/// all that `play` changes must be in `State`, which starts each match as `State()`.
///
/// lockstep::Session has `begin`, `begin_alone`, `end`, `me`, `phase` and `status`.
template <class State>
class Rollback final : public lockstep::Session {
  static_assert(std::is_default_constructible_v<State> && std::is_copy_assignable_v<State>,
                "vgc::Rollback: State must be a struct that can be copied, and made as State().");

 public:
  /// Two builds play only if `game` and `version` are equal. Raise the version when `play` changes.
  ///
  /// The game waits when it is `most_ahead` ticks past the confirmed state, from 1 to 32. An update
  /// calls `play` at most that many times, plus two.
  Rollback(const char *game, uint32_t version, uint32_t most_ahead = 20)
      : Session(game, version),
        most_ahead_(std::clamp<uint32_t>(most_ahead, 1, lockstep::window)) {}

  /// What to draw.
  [[nodiscard]] const State &state() const { return shown_; }

  /// Like `begin_alone`, but runs every tick twice from the same state. If the two runs differ,
  /// `play` depends on something outside `State`, and the match stops with a desync that names it.
  void begin_self_test() {
    begin_alone();
    self_testing_ = true;
  }

  /// Call once in each of the game's updates. Calls `play(State &, Tick &)`, which may get the same
  /// tick many times. Never blocks.
  template <class Play>
  void update(const blit::ButtonState &buttons, Play &&play) {
    const auto play_confirmed = [&](Tick &tick) { play(confirmed_, tick); };
    const auto play_shown = [&](Tick &tick) { play(shown_, tick); };
    const uint32_t shown_before = shown_ticks_;
    begin_update(buttons, most_ahead_);
    if (self_testing_) {
      run_twice(play_confirmed, play_shown);
    } else {
      run_ahead(play_confirmed, play_shown);
    }
    end_update(shown_ticks_ != shown_before);
  }

 private:
  template <class PlayConfirmed, class PlayShown>
  void run_ahead(const PlayConfirmed &play_confirmed, const PlayShown &play_shown) {
    bool shown_is_wrong = false;
    for (uint32_t calls = 0; calls < most_ahead_ && is_running(); calls++) {
      const uint32_t tick = timeline().run();
      const bool guessed_right = tick < shown_ticks_ && timeline().theirs(tick) == guess_;
      const bool was_ready = timeline().ready() > 0;
      if (confirm(play_confirmed)) {
        shown_is_wrong = shown_is_wrong || !guessed_right;
      } else {
        // A tick that was ready has ended the match, so the true state is the last to be shown.
        shown_is_wrong = shown_is_wrong || was_ready;
        break;
      }
    }
    if (shown_is_wrong) {
      shown_ = confirmed_;
      shown_ticks_ = timeline().run();
    }
    if (!is_running() || is_replay()) return;
    guess_ = timeline().theirs(timeline().run());
    while (shown_ticks_ < timeline().recorded() && predict(play_shown, shown_ticks_)) {
      shown_ticks_++;
    }
  }

  template <class PlayConfirmed, class PlayShown>
  void run_twice(const PlayConfirmed &play_confirmed, const PlayShown &play_shown) {
    const uint32_t tick = timeline().run();
    lockstep::Row first;
    lockstep::Row second;
    if (!is_running() || !predict(play_shown, tick, &first) || !confirm(play_confirmed, second)) {
      return;
    }
    // Without padding or floats, equal states have equal bytes, so unchecked members count too.
    if constexpr (std::has_unique_object_representations_v<State>) {
      if (std::memcmp(&shown_, &confirmed_, sizeof(State)) != 0) stop_at(tick, lockstep::columns);
    }
    for (size_t column = lockstep::columns; column-- > 0;) {
      const uint32_t hash = first.hashes[column];  // 0 for a check made only when confirmed.
      if (hash != 0 && hash != second.hashes[column]) stop_at(tick, column);
    }
    shown_ = confirmed_;
    shown_ticks_++;
  }

  void on_start() override {
    // Made in place, since a temporary State might not fit on a console's stack.
    confirmed_.~State();
    new (&confirmed_) State();
    shown_ = confirmed_;
    shown_ticks_ = guess_ = 0;
    self_testing_ = false;
  }

  uint32_t most_ahead_;
  uint32_t shown_ticks_ = 0;
  uint32_t guess_ = 0;  // Their buttons in every tick of `shown_` that is not confirmed.
  bool self_testing_ = false;
  State confirmed_ = State();
  State shown_ = State();
};

}  // namespace vgc
