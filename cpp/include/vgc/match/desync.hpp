// Once two checksums have differed: the players swap digests to find the tick, and then names.
#pragma once

#include <cstddef>
#include <cstdint>

#include "journal.hpp"
#include "protocol.hpp"

namespace vgc::lockstep {

class DesyncSearch {
 public:
  [[nodiscard]] bool has_begun() const { return begun_; }
  /// The first tick that differed, once their digests have come.
  [[nodiscard]] uint32_t tick() const { return tick_; }

  /// The difference is in the `checksum_period` ticks from this one.
  void begin(uint32_t first_tick) {
    if (begun_) return;
    begun_ = owes_digests_ = true;
    tick_ = first_tick;
  }

  /// Messages may have been lost.
  void send_again() {
    owes_digests_ = begun_;
    owes_verdict_ = compared_;
  }

  /// Sends one message, if any is owed.
  bool send(const Journal &journal, uint32_t key) {
    if (!owes_digests_ && !owes_verdict_) return false;
    uint8_t buffer[port::heading_size + 4 + 2 * columns * checksum_period + seal_size];
    Outgoing message(buffer, owes_digests_ ? kind::digests : kind::verdict);
    if (owes_digests_) {
      message.put(first_tick(), 4);
      const uint16_t *digests = journal.period(first_tick());
      for (uint32_t cell = 0; cell < cells; cell++) message.put(digests[cell], 2);
      owes_digests_ = false;
    } else {
      message.put(tick_, 4);
      message.put_name(our_name(journal));
      owes_verdict_ = false;
    }
    message.send(key);
    return true;
  }

  /// Compares their digests with ours, given how many ticks we have run.
  void receive_digests(Incoming &message, const Journal &journal, uint32_t run) {
    const uint32_t first = message.take(4);
    const bool in_journal =
        first <= run && run - first >= checksum_period && run - first <= Journal::rows;
    if (compared_ || !in_journal || message.left() < size_t{2} * cells) return;
    begin(first);
    if (first != first_tick()) return;
    compared_ = owes_verdict_ = true;
    for (uint32_t cell = 0; cell < cells; cell++) {
      const uint32_t ours = journal.period(first)[cell];
      if (message.take(2) == ours) continue;
      tick_ = first + cell / row_size;
      if (ours != 0) column_ = static_cast<uint8_t>(cell % row_size);
      return;
    }
  }

  /// The name that both screens show, or null if the message is of no use. A check may have run on
  /// one side only, so it is player 0's name if there is one, and otherwise player 1's.
  const char *receive_verdict(Incoming &message, const Journal &journal, int me,
                              char (&their_name)[name_size + 1]) const {
    message.take(4);
    message.take_name(their_name);
    if (!compared_ || !message.ok()) return nullptr;
    const char *ours = our_name(journal);
    return their_name[0] == '\0' || (me == 0 && ours[0] != '\0') ? ours : their_name;
  }

 private:
  static constexpr uint32_t row_size = columns, cells = row_size * checksum_period;
  static constexpr uint8_t no_column = UINT8_MAX;

  [[nodiscard]] uint32_t first_tick() const { return tick_ - tick_ % checksum_period; }

  [[nodiscard]] const char *our_name(const Journal &journal) const {
    return column_ == no_column ? "" : journal.name(column_);
  }

  uint32_t tick_ = 0;
  uint8_t column_ = no_column;
  bool begun_ = false, compared_ = false, owes_digests_ = false, owes_verdict_ = false;
};

}  // namespace vgc::lockstep
