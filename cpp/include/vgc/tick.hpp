// What a game's `play` function is given. vgc/match.hpp and vgc/rollback.hpp include this.
#pragma once

#include <cstdint>

#include "match/journal.hpp"
#include "match/values.hpp"

#if defined(__FAST_MATH__) || defined(_M_FP_FAST)
#error "-ffast-math, -Ofast and /fp:fast round differently in each build: players fall out of step."
#endif

namespace vgc {

namespace lockstep {
class Session;
}

/// One 10 ms step of a match. Everything in it is the same for both players.
class Tick {
 public:
  /// From 0 in each match.
  uint32_t number = 0;
  /// The same, in milliseconds. Use it in place of `blit::now()`.
  uint32_t time = 0;
  /// By player. `pressed` and `released` are the changes since the tick before.
  blit::ButtonState buttons[2] = {};
  /// True exactly once for each tick, when both players' buttons are final. Always true in a Match.
  bool confirmed = true;

  /// Use it in place of `rand()` and `blit::random()`.
  uint32_t random() {
    // SplitMix64 of the tick and the draw. No state passes between ticks, so none is rolled back.
    uint64_t bits = seed_ + (uint64_t{number} << 32U | draws_++) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30U) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27U) * 0x94D049BB133111EBU;
    return static_cast<uint32_t>((bits ^ bits >> 31U) >> 32U);
  }

  /// Stops the match if the other player's value differs. It takes a number, an enum, a Point,
  /// Size, Rect, Vec2 or Vec3, or an array or container of them.
  ///
  /// Any number of checks can share a name. Twelve names are told apart in any 48 ticks; further
  /// ones are still compared, and are reported as "a 13th name".
  template <class T>
  void check(const char *name, const T &value) {
    if (row_ == nullptr) return;
    uint32_t &hash = row_->hashes[journal_->column_of(name)];
    hash = lockstep::hash_value(lockstep::hash_word(hash, lockstep::hash_text(name)), value);
  }

  // A copy would draw the same random numbers again, so `play` must take a reference.
  Tick() = default;
  Tick(const Tick &) = delete;
  Tick &operator=(const Tick &) = delete;
  Tick(Tick &&) = delete;
  Tick &operator=(Tick &&) = delete;
  ~Tick() = default;

 private:
  friend class lockstep::Session;

  uint32_t draws_ = 0;
  uint64_t seed_ = 0;
  lockstep::Journal *journal_ = nullptr;
  lockstep::Row *row_ = nullptr;  // Null in a tick that is only predicted.
};

}  // namespace vgc
