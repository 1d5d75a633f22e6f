// The three things that a match adapts: how often it is sent to, its clock, and its input delay.
#pragma once

#include <algorithm>
#include <cstdint>

namespace vgc::lockstep {

/// Measures the game's main loop. A console takes one message in each pass of it, and a slow pass
/// shows as several updates with no time between them.
class LoopMeter {
 public:
  static constexpr uint32_t fastest_pace = 2, slowest_pace = 12;
  static constexpr uint8_t unmeasured_pace = 4;  // That of a 33 ms loop.

  void update_began(uint32_t now) {
    if (now - ended_at_ >= shortest_gap_ms) {
      in_this_pass_ = 0;
      if (++passes_ == passes_measured) {
        // An eighth is left free, for the pipe's own probes and for working off a backlog.
        const uint32_t updates = updates_ + updates_ / 8U;
        pace_ = static_cast<uint8_t>((updates + passes_measured - 1) / passes_measured);
        passes_ = updates_ = 0;
      }
    }
    if (in_this_pass_ < slowest_pace) {  // One long pause says nothing about the loop.
      in_this_pass_++;
      updates_++;
    }
  }

  void update_ended(uint32_t now) { ended_at_ = now; }

  /// This side can take one message in so many ticks.
  [[nodiscard]] uint32_t pace() const { return pace_; }

 private:
  static constexpr uint32_t shortest_gap_ms = 3, passes_measured = 16;

  uint32_t ended_at_ = 0;
  uint8_t passes_ = 0, updates_ = 0, in_this_pass_ = 0;
  uint8_t pace_ = unmeasured_pace;
};

/// Keeps the two players' clocks together. Each side's lead is how many more ticks of buttons it
/// has recorded than received. The leads add up to the round trip, and are equal when the clocks
/// agree. The side that is behind records extra ticks, so that nobody has to wait.
class ClockSync {
 public:
  /// The other player started this many ticks earlier.
  void start_behind(uint32_t ticks) { owed_ = static_cast<uint8_t>(std::min<uint32_t>(ticks, 16)); }

  /// Call in each update in which the match moves.
  void measure(int32_t lead) {
    lead_ = static_cast<int16_t>(lead_ + (lead * one_tick - lead_) / 32);
    if (since_correction_ < updates_to_settle) {
      since_correction_++;
    } else if (behind_by() >= tolerance) {
      owed_ = static_cast<uint8_t>((behind_by() + one_tick) / (2 * one_tick));
      since_correction_ = 0;
    }
  }

  /// The average lead, in quarters of a tick, as a signed byte.
  [[nodiscard]] uint32_t report() const {
    return static_cast<uint8_t>(std::clamp<int32_t>(lead_ / (one_tick / 4), -128, 127));
  }

  /// Whether the other player is due to catch up.
  [[nodiscard]] bool is_ahead() const { return -behind_by() >= tolerance; }

  void hear(uint32_t their_report) { their_report_ = static_cast<int8_t>(their_report); }

  /// Whether to record one more tick in this update.
  bool take_extra_tick() {
    if (owed_ == 0) return false;
    owed_--;
    return true;
  }

 private:
  static constexpr int32_t one_tick = 256;
  // An extra tick changes the leads' difference by two, so one of a tick cannot be bettered. Any
  // more shows as input delay.
  static constexpr int32_t tolerance = one_tick + one_tick / 8;
  static constexpr uint8_t updates_to_settle = 100;  // For the averages, after a correction.

  [[nodiscard]] int32_t behind_by() const { return their_report_ * (one_tick / 4) - lead_; }

  // A Timeline starts these at 0.
  int16_t lead_;
  int8_t their_report_;
  uint8_t since_correction_, owed_;
};

/// Shortens lockstep's input delay, which is the ticks that are recorded and not yet run. Each wait
/// for the other player's buttons lengthens it by one tick, so it rises to fit the network by
/// itself. This brings it down when ticks have been ready and not run for a while.
class DelayTrimmer {
 public:
  /// Call in each update, with the ticks that are still ready after it has run one. Returns whether
  /// to run another.
  bool take_extra_tick(uint32_t spare) {
    if (owed_ > 0) {
      owed_--;
      return spare > 0;
    }
    least_spare_ = static_cast<uint8_t>(std::min<uint32_t>(least_spare_, spare));
    if (++updates_ < updates_in_period) return false;
    // The last spare tick goes only after a long calm: if it was needed, the player sees a wait.
    calm_periods_ = static_cast<uint8_t>(least_spare_ == 0 ? 0 : calm_periods_ + 1);
    if (least_spare_ > 1 || calm_periods_ == periods_of_long_calm) {
      owed_ = static_cast<uint8_t>(std::max(least_spare_ - 1, 1));
      calm_periods_ = 0;
    }
    updates_ = 0;
    least_spare_ = UINT8_MAX;
    return false;
  }

 private:
  static constexpr uint8_t updates_in_period = 50, periods_of_long_calm = 6;

  uint8_t updates_ = 0, calm_periods_ = 0, owed_ = 0;
  uint8_t least_spare_ = UINT8_MAX;
};

}  // namespace vgc::lockstep
