// Interpolation: which moment between the snapshots to draw.
//
// Here time is counted in thousandths of a tick. That is milliseconds times the tick rate, so both
// our clock and the authority's ticks convert exactly, and wrap round together.
#pragma once

#include <cstddef>
#include <cstdint>

#include "basics.hpp"
#include "blend.hpp"

namespace vgc::detail {

constexpr uint32_t one_tick = 1000;

/// How far behind our clock to draw, so that the next snapshot has nearly always arrived.
class Lag {
 public:
  void clear() { samples_.clear(); }

  /// Records the least lag at which the latest snapshot would have come in time.
  ///
  /// The largest recent one is wanted, leaving out any that are over `tolerance` beyond the median.
  /// A stall makes a burst of those, and they say nothing about the next.
  void add(uint32_t needed, uint32_t tolerance) {
    const bool is_first = !samples_.size();
    samples_.push() = needed;
    int32_t sorted[sample_count];  // Relative to `needed`, since the lags themselves wrap round.
    size_t count = 0;
    do {
      const int32_t sample = ahead32(samples_[count], needed);
      size_t place = count;
      for (; place && sorted[place - 1] > sample; place--) sorted[place] = sorted[place - 1];
      sorted[place] = sample;
    } while (++count < samples_.size());
    const auto median = uint32_t(sorted[(count - 1) / 2]);
    while (uint32_t(sorted[count - 1]) - median > tolerance) count--;
    wanted_ = needed + uint32_t(sorted[count - 1]);
    if (is_first || wanted_ - current_ + tolerance > 2 * tolerance) current_ = wanted_;
  }

  /// The lag to use now. To reach the one wanted, time runs at half speed, or a tenth faster.
  uint32_t after(uint32_t elapsed) {
    const int32_t gap = ahead32(wanted_, current_);
    current_ += uint32_t(clamped(gap, -int32_t(elapsed / 10), int32_t(elapsed / 2)));
    return current_;
  }

 private:
  static constexpr size_t sample_count = 32;

  uint32_t wanted_ = 0, current_ = 0;
  Ring<uint32_t, sample_count> samples_;
};

/// The last few snapshots, and the moment among them that is in view.
template <class Rules>
class Timeline {
  using State = typename Rules::State;

 public:
  bool empty() const { return !frames_.size(); }
  const State &newest() { return frames_.back().state; }

  /// Discards the snapshots, so that a new match is not blended with the last.
  void forget() { frames_.clear(); }

  /// Also discards their timing, which says nothing about another room's or connection's.
  void restart() {
    forget();
    lag_.clear();
  }

  /// Keeps a snapshot. `rests` means that the next will come only when something changes.
  void add(uint32_t tick, const State &state, uint32_t interval, bool rests, uint32_t clock) {
    uint32_t before = tick - interval;
    if (!empty()) {
      uint32_t &last = frames_.back().tick;
      if (resting_ && ahead32(before, last) > 0) last = before;  // That state held until then.
      before = last;
    }
    lag_.add(clock - before * one_tick, 100 * Rules::tick_rate);
    Frame &frame = frames_.push();
    frame.tick = tick, frame.state = state, resting_ = rests;
  }

  /// Moves the view on. Returns the tick of the newest snapshot that it has reached.
  uint32_t advance(uint32_t clock) {
    time_ = clock - lag_.after(clock - advanced_at_);
    advanced_at_ = clock;
    while (frames_.size() > 1 && past(frames_[1]) >= 0) frames_.pop();
    return frames_[0].tick;
  }

  /// Fills in the state that is in view. Returns its moment, in sixteenths of a tick.
  uint32_t sample(State &view) {
    const Frame &from = frames_[0];
    view = from.state;
    const int32_t into = past(from);
    if (into <= 0 || (frames_.size() == 1 && !resting_)) return from.tick * 16;
    if (frames_.size() > 1) {
      const Frame &to = frames_[1];
      const float share = float(into) / (float(to.tick - from.tick) * float(one_tick));
      Blend{share, Rules::leap}.field(view, to.state);
    }
    return from.tick * 16 + uint32_t(into) * 2 / (one_tick / 8);
  }

 private:
  struct Frame {
    uint32_t tick;
    State state;
  };

  int32_t past(const Frame &frame) const { return ahead32(time_, frame.tick * one_tick); }

  uint32_t time_ = 0, advanced_at_ = 0;
  bool resting_ = false;
  Lag lag_;
  Ring<Frame, clamped<size_t>(Rules::history_bytes / sizeof(Frame), 4, 16)> frames_;
};

}  // namespace vgc::detail
