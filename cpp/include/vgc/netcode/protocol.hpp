// The netcode's messages, deltas and pieces. docs/protocols/netcode.md describes them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "basics.hpp"
#include "rules.hpp"

namespace vgc::detail {

enum class Kind : uint8_t {
  Hello = 1,
  Goodbye = 2,
  Joined = 4,
  Left = 5,
  Ping = 8,
  Pong = 9,
  Rematch = 10,
  Join = 12,
  Seated = 13,
  Controls = 14,
  Update = 15,
  Piece = 16,
  Command = 17,
  Event = 18,
  Ready = 19,
  Presence = 20,
};

constexpr uint8_t protocol = 2;
constexpr uint16_t can_rejoin = 1;
constexpr uint16_t largest_message = 512;
constexpr size_t frame_header = 10, update_header = 18, token_size = 16, game_name_size = 16;
constexpr uint8_t has_seen = 1, lost_state = 2;  // The flags of Controls.
constexpr uint8_t voted = 1, others_voted = 2, paused = 4, resting = 8, echoed = 16;  // Of Update.
constexpr uint32_t timeout_ms = 5000, heartbeat_ms = 500, retry_ms = 1000;

/// Reads a message from the front. Past its end, numbers are 0 and `ok` turns false.
class Cursor {
 public:
  Cursor(const uint8_t *data, size_t size) : data_(data), left_(size) {}

  bool ok() const { return ok_; }
  size_t left() const { return left_; }

  /// The next `size` bytes, or nullptr.
  const uint8_t *take(size_t size) {
    if (size > left_) {
      ok_ = false;
      return nullptr;
    }
    data_ += size;
    left_ -= size;
    return data_ - size;
  }

  uint8_t u8() { return uint8_t(number(1)); }
  uint16_t u16() { return uint16_t(number(2)); }
  uint32_t u32() { return number(4); }

  /// The bytes up to a zero, which is skipped, or up to the end.
  Cursor text() {
    Cursor found(data_, 0);
    while (left_ && u8()) found.left_++;
    return found;
  }

 private:
  uint32_t number(size_t size) {
    const uint8_t *bytes = take(size);
    return bytes ? load<uint32_t>(bytes, size) : 0;
  }

  const uint8_t *data_;
  size_t left_;
  bool ok_ = true;
};

/// Writes a message into a buffer that is large enough.
class Builder {
 public:
  Builder(uint8_t *buffer, Kind kind) : start_(buffer), end_(buffer) { u8(uint8_t(kind)); }

  Builder &u8(uint32_t value) { return number(1, value); }
  Builder &u16(uint32_t value) { return number(2, value); }
  Builder &u32(uint32_t value) { return number(4, value); }

  Builder &bytes(const void *data, size_t size) {
    std::memcpy(end_, data, size);
    end_ += size;
    return *this;
  }

  Builder &zeros(size_t size) { return number(size, 0); }

  /// At most `most` bytes of the text, and a zero.
  Builder &text(const char *text, size_t most) {
    return bytes(text, least(std::strlen(text), most)).u8(0);
  }

  void send(const Pipe &pipe) const { pipe.send(start_, uint16_t(end_ - start_)); }

 private:
  Builder &number(size_t size, uint32_t value) {
    store(end_, size, value);
    end_ += size;
    return *this;
  }

  uint8_t *start_, *end_;
};

/// Rebuilds a state of exactly `size` bytes. False if the delta is cut short or makes another size.
inline bool apply_delta(const uint8_t *base, size_t base_size, Cursor delta, uint8_t *state,
                        size_t size) {
  enum { keep, patch, replace, seek };
  size_t made = 0, from = 0;
  while (delta.left()) {
    const uint8_t first = delta.u8();
    const int operation = first >> 6;
    const size_t count = (first & 63) == 63 ? delta.u16() : first & 63;
    const uint8_t *mask = operation == patch ? delta.take((count + 7) / 8) : nullptr;
    if (!delta.ok()) return false;
    if (operation == seek) {
      from = count;
      continue;
    }
    if (count > size - made) return false;
    for (size_t i = 0; i < count; i++, from++) {
      const bool is_new = operation == replace || (mask && mask[i / 8] >> i % 8 & 1);
      state[made++] = is_new ? delta.u8() : from < base_size ? base[from] : 0;
    }
  }
  return delta.ok() && made == size;
}

/// Joins the pieces of an update.
template <size_t Capacity>
class Assembler {
 public:
  void clear() { next_ = 0; }

  /// Takes a piece. False if it is out of turn, or too much.
  bool add(Cursor piece) {
    const uint8_t serial = piece.u8();
    const uint16_t index = piece.u16(), count = piece.u16();
    if (index == 0) next_ = 0, size_ = 0, serial_ = serial, count_ = count;
    const size_t size = piece.left();
    const bool in_turn = serial == serial_ && count == count_ && index == next_ && index < count;
    if (!piece.ok() || !in_turn || size > Capacity - size_) {
      clear();
      return false;
    }
    std::memcpy(bytes_ + size_, piece.take(size), size);
    size_ += size;
    next_++;
    return true;
  }

  bool complete() const { return next_ == count_; }
  Cursor whole() const { return {bytes_, size_}; }

 private:
  uint8_t serial_ = 0;
  uint16_t next_ = 0, count_ = 0;
  size_t size_ = 0;
  uint8_t bytes_[Capacity]{};
};

}  // namespace vgc::detail
