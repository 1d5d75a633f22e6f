// A match's phase, and its words for the screen. They are short, to fit across 128 pixels.
#pragma once

#include <cstddef>
#include <cstdint>

#include "protocol.hpp"

namespace vgc {

enum class MatchPhase : uint8_t {
  Off,       ///< Before `begin`, and after `end`.
  Looking,   ///< There is no other player yet.
  Playing,   ///< Ticks are running.
  Waiting,   ///< The other player is paused or cut off. The match goes on when they are back.
  Left,      ///< The other player said goodbye. The next to come begins a new match.
  Mismatch,  ///< The other player has another game, or another version.
  Desync,    ///< A check differed, and the match has stopped.
};

namespace lockstep {

class Status {
 public:
  [[nodiscard]] MatchPhase phase() const { return phase_; }

  [[nodiscard]] const char *text() const {
    switch (phase_) {
      case MatchPhase::Looking:
        return "Looking for a player";
      case MatchPhase::Waiting:
        return "Waiting for other player";
      case MatchPhase::Left:
        return "The other player left";
      case MatchPhase::Mismatch:
      case MatchPhase::Desync:
        return text_;
      default:
        return "";
    }
  }

  /// For Mismatch and Desync, `add` gives the words.
  Status &set(MatchPhase phase) {
    phase_ = phase;
    length_ = 0;
    return *this;
  }

  Status &add(const char *words) {
    for (; *words != '\0' && length_ + 1U < sizeof text_; words++) text_[length_++] = *words;
    text_[length_] = '\0';
    return *this;
  }

  Status &add(uint32_t number) {
    char digits[11] = {};
    size_t first = sizeof digits - 1;
    do {
      digits[--first] = static_cast<char>('0' + number % 10);
      number /= 10;
    } while (number > 0);
    return add(&digits[first]);
  }

  void set_desync(uint32_t tick, const char *name) {
    set(MatchPhase::Desync).add("Desync at ").add(tick);
    if (*name != '\0') add(": ").add(name);
  }

 private:
  MatchPhase phase_ = MatchPhase::Off;
  uint8_t length_ = 0;
  char text_[sizeof "Desync at 4294967295: " + name_size] = {};
};

}  // namespace lockstep
}  // namespace vgc
