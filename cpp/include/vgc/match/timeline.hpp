// Both players' buttons and checksums for the ticks around the present, and their messages.
#pragma once

#include <algorithm>
#include <cstdint>

#include "journal.hpp"
#include "protocol.hpp"
#include "timing.hpp"

namespace vgc::lockstep {

/// Each count is of ticks from the start of the match. Neither player records more than `window`
/// ticks past those that it has run, so neither can be missing more than twice that of the other's.
///
/// No member has an initialiser, so that making a `Timeline{}` is one memset.
class Timeline {
 public:
  /// The other player takes one message in so many ticks.
  uint8_t their_pace;
  ClockSync clock;

  [[nodiscard]] uint32_t run() const { return run_; }
  [[nodiscard]] uint32_t recorded() const { return recorded_; }
  [[nodiscard]] uint32_t received() const { return received_; }
  /// How many ticks have both players' buttons, and have not been run.
  [[nodiscard]] uint32_t ready() const { return std::min(recorded_, received_) - run_; }
  [[nodiscard]] bool has_unsent() const { return sent_ != recorded_; }

  /// Our buttons in a tick that is recorded, from the last one that was run onwards.
  [[nodiscard]] uint32_t ours(uint32_t tick) const { return ours_[tick % kept]; }
  /// The same for theirs. Past what has been received, the guess is that nothing has changed.
  [[nodiscard]] uint32_t theirs(uint32_t tick) const {
    return theirs_[std::min(tick, received_ - 1) % kept];
  }

  /// Notes our buttons in every update. A press is kept until a tick records it, so a tap
  /// survives a wait.
  void watch(const blit::ButtonState &buttons) {
    owed_presses_ |= static_cast<uint16_t>(buttons.pressed | (buttons.state & ~uint32_t{held_}));
    held_ = static_cast<uint16_t>(buttons.state);
  }

  /// Records our buttons for one more tick, unless `limit` ticks already wait to be run.
  void record(uint32_t limit) {
    if (recorded_ - run_ >= limit) return;
    // A button that was pressed again while the ticks show it held is let go for one tick first.
    const uint32_t last = last_recorded();
    const uint32_t still_held = last & held_ & ~uint32_t{owed_presses_};
    ours_[recorded_++ % kept] = static_cast<uint16_t>(still_held | (owed_presses_ & ~last));
    owed_presses_ &= static_cast<uint16_t>(last);
  }

  /// In a replay, our buttons arrive with theirs.
  void record_replayed() { recorded_ = std::min(received_, run_ + window); }

  /// With no other player, theirs are never pressed.
  void receive_nothing() { received_ = sent_ = recorded_; }

  /// Whether the checksums that came with the next tick agree, or it has none.
  [[nodiscard]] bool agrees() const {
    if (run_ % checksum_period != 0 || run_ <= window) return true;
    return our_checksums_[slot(run_)] == their_checksums_[slot(run_) % their_slots];
  }

  /// A tick has been run, and is in the journal.
  void advance(const Journal &journal) {
    if (++run_ % checksum_period == 0)
      our_checksums_[slot(run_ + window)] = checksum(journal, run_);
  }

  /// The checksum of so many ticks from the start: those that have been run, less up to a window.
  [[nodiscard]] uint32_t checksum(const Journal &journal, uint32_t ticks) const {
    if (ticks == 0) return 0;
    const uint32_t known = (ticks - 1) - (ticks - 1) % checksum_period;
    const uint16_t *digests = journal.period(known);
    uint32_t sum = our_checksums_[slot(known + window)];
    for (size_t i = 0; i < (ticks - known) * columns; i++) sum = hash_word(sum, digests[i]);
    return sum;
  }

  /// Sends again from this tick. False if a player of this match cannot be there.
  bool rewind(uint32_t tick) {
    if (tick > recorded_ || recorded_ - tick > 2 * window) return false;
    sent_ = tick;
    return true;
  }

  /// Sends one message of unsent buttons.
  void send(uint32_t key, uint32_t our_pace) {
    const uint32_t end = std::min(recorded_, sent_ + checksum_period);
    const uint32_t checked_tick = (end - 1) - (end - 1) % checksum_period;
    uint8_t flags = checked_tick >= sent_ ? kind::with_checksum : 0;
    for (uint32_t tick = sent_; tick < end; tick++) {
      if (ours(tick) > UINT8_MAX) flags |= kind::wide;
    }
    uint8_t buffer[port::heading_size + 6 + 2 * size_t{checksum_period} + seal_size];
    Outgoing message(buffer, kind::buttons | flags);
    if ((flags & kind::with_checksum) != 0) {
      message.put(our_checksums_[slot(checked_tick)], 4);
      message.put(clock.report() | our_pace << 8U, 2);
    }
    const size_t width = (flags & kind::wide) != 0 ? 2 : 1;
    for (uint32_t tick = sent_; tick < end; tick++) message.put(ours(tick), width);
    message.send(key, sent_);
    sent_ = end;
  }

  /// Takes a message of buttons. False if it is damaged, or if some before it were lost.
  bool receive(uint8_t flags, Incoming &message) {
    const bool has_checksum = (flags & kind::with_checksum) != 0;
    const uint32_t their_checksum = message.take(has_checksum ? 4 : 0);
    const uint32_t timing = message.take(has_checksum ? 2 : 0);
    const size_t width = (flags & kind::wide) != 0 ? 2 : 1;
    const size_t our_width = (flags & kind::both_players) != 0 ? width : 0;
    for (uint32_t tick = message.first_tick(); message.left() > 0; tick++) {
      const auto their_buttons = static_cast<uint16_t>(message.take(width));
      const auto our_buttons = static_cast<uint16_t>(message.take(our_width));
      if (!message.ok() || tick >= run_ + 2 * window) return false;
      if (tick < received_) continue;
      theirs_[tick % kept] = their_buttons;
      if (our_width > 0) ours_[tick % kept] = our_buttons;
      received_++;
      if (has_checksum && tick % checksum_period == 0) {
        their_checksums_[slot(tick) % their_slots] = their_checksum;
        clock.hear(timing & 0xFFU);
        their_pace = static_cast<uint8_t>(timing >> 8U);
      }
    }
    return message.ok();
  }

 private:
  // One more than two windows, since `pressed` needs the tick before.
  static constexpr uint32_t kept = 2 * window + 1;
  static constexpr uint32_t our_slots = 8, their_slots = 4;

  static uint32_t slot(uint32_t tick) { return tick / checksum_period % our_slots; }
  [[nodiscard]] uint32_t last_recorded() const { return recorded_ == 0 ? 0 : ours(recorded_ - 1); }

  uint16_t held_, owed_presses_;
  uint32_t run_, recorded_, sent_, received_;
  uint32_t our_checksums_[our_slots], their_checksums_[their_slots];
  uint16_t ours_[kept], theirs_[kept];
};

}  // namespace vgc::lockstep
