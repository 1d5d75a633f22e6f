// The bytes of a match's messages. docs/protocols/match.md describes them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "../port.hpp"

namespace vgc::lockstep {

/// The oldest and the newest protocol that this library speaks.
inline constexpr uint8_t oldest_protocol = 1;
inline constexpr uint8_t newest_protocol = 1;

inline constexpr uint32_t tick_ms = 10;
/// A player records buttons for at most this many ticks that it has not yet run.
inline constexpr uint32_t window = 32;
/// The buttons of every tick that is a multiple of this carry a checksum. It is also the most ticks
/// in one message, so that a message has at most one.
inline constexpr uint32_t checksum_period = 16;
/// How many names of checks are told apart. One more column takes all further names.
inline constexpr size_t named_columns = 12;
inline constexpr size_t columns = named_columns + 1;
/// The most bytes of a game's or a check's name that are kept and sent.
inline constexpr size_t name_size = 19;

/// The kinds of message. Buttons takes all from 8 to 15, with its flags in the low three bits.
namespace kind {
inline constexpr uint8_t hello = 0, goodbye = 1, digests = 2, verdict = 3, buttons = 8;
inline constexpr uint8_t wide = 1, with_checksum = 2, both_players = 4;
}  // namespace kind

inline constexpr uint32_t hash_start = 2166136261U;

/// Adds a word to a hash. For a given hash, no two words give the same result.
constexpr uint32_t hash_word(uint32_t hash, uint32_t word) {
  hash = (hash ^ word) * 0x9E3779B1U;
  return hash ^ hash >> 15U;
}

inline uint32_t hash_text(const char *text) {
  uint32_t hash = hash_start;
  for (; *text != '\0'; text++) hash = hash_word(hash, static_cast<uint8_t>(*text));
  return hash;
}

/// Every message ends with a seal: its CRC plus its first tick, if it has one, under a top bit that
/// is always set. Zeros, handshakes and plain text fill a cut frame, and never have that bit.
inline constexpr size_t seal_size = 4;
/// Two ticks of buttons go fifty times a second, and leave room for only half a seal.
inline constexpr size_t short_seal_size = 2, short_message = port::heading_size + 2;

constexpr uint32_t top_bit(size_t bytes) { return 1U << (8 * bytes - 1); }

/// Builds one message in a buffer that the caller has made large enough, and sends it.
class Outgoing {
 public:
  Outgoing(uint8_t *buffer, uint8_t message_kind) : data_(buffer) {
    port::write_heading(buffer, port::ServiceId::Match, message_kind);
  }

  void put(uint32_t value, size_t bytes) {
    for (; bytes > 0; bytes--, value >>= 8U) data_[size_++] = static_cast<uint8_t>(value);
  }

  void put_name(const char *name) {
    uint32_t length = 0;
    while (length < name_size && name[length] != '\0') length++;
    put(length, 1);
    for (uint32_t i = 0; i < length; i++) put(static_cast<uint8_t>(name[i]), 1);
  }

  void send(uint32_t key, uint32_t first_tick = 0) {
    const size_t bytes = size_ <= short_message ? short_seal_size : seal_size;
    put((port::crc32(key, data_, size_) + first_tick) | top_bit(bytes), bytes);
    blit::send_message(data_, static_cast<uint16_t>(size_));
  }

 private:
  uint8_t *data_;
  size_t size_ = port::heading_size;
};

/// Reads one message. Reading past its end gives zeros, and makes it not `ok`.
class Incoming {
 public:
  /// It is `ok` if its seal is right for `key`, and for a first tick that is `due` or a repeat.
  Incoming(const uint8_t *message, size_t size, uint32_t key, uint32_t due) {
    const size_t bytes = size <= short_message + short_seal_size ? short_seal_size : seal_size;
    if (size < port::heading_size + bytes) return;
    ok_ = true;
    next_ = message + size - bytes;
    left_ = bytes;
    const uint32_t seal = take(bytes);
    const uint32_t top = top_bit(bytes);
    const uint32_t repeated = (port::crc32(key, message, size - bytes) + due - seal) & (top - 1);
    ok_ = seal >= top && repeated <= std::min(due, 2 * window);
    next_ = message + port::heading_size;
    left_ = size - port::heading_size - bytes;
    first_tick_ = due - repeated;
  }

  [[nodiscard]] bool ok() const { return ok_; }
  [[nodiscard]] size_t left() const { return ok_ ? left_ : 0; }
  [[nodiscard]] uint32_t first_tick() const { return first_tick_; }

  uint32_t take(size_t bytes) {
    ok_ = ok_ && bytes <= left_;
    uint32_t value = 0;
    for (size_t i = 0; ok_ && i < bytes; i++, left_--) value |= uint32_t{*next_++} << (8 * i);
    return value;
  }

  /// Fills `name_size + 1` bytes at most, with printable ASCII and a terminator.
  void take_name(char *name) {
    size_t kept = 0;
    for (uint32_t length = take(1); length > 0; length--) {
      const uint32_t letter = take(1);
      if (kept < name_size) name[kept++] = letter >= ' ' && letter <= '~' ? char(letter) : '?';
    }
    name[kept] = '\0';
  }

 private:
  const uint8_t *next_ = nullptr;
  size_t left_ = 0;
  uint32_t first_tick_ = 0;
  bool ok_ = false;
};

/// Starts a match, and resumes one. Its layout is the same in every protocol: later ones append.
struct Hello {
  static constexpr uint32_t wants_answer = 1, has_started = 2, is_replay = 4;
  static constexpr size_t largest = port::heading_size + 25 + name_size + seal_size;

  uint32_t newest = 0, oldest = 0;  ///< As read. `send` gives this library's.
  uint32_t flags = 0;
  uint32_t pace = 0;      ///< The sender takes one message in this many ticks.
  uint32_t nonce = 0;     ///< Stands for the sender, for one match.
  uint32_t echo = 0;      ///< The last nonce that the sender heard.
  uint32_t received = 0;  ///< How many ticks of buttons the sender has from that player.
  uint32_t game = 0;      ///< The hash of the game's whole name.
  uint32_t version = 0;
  uint32_t recorded_nonce = 0;  ///< In a replay: that of the player whom the receiver stands for.

  void send(const char *name) const {
    uint8_t buffer[largest];
    Outgoing message(buffer, kind::hello);
    message.put(newest_protocol | oldest_protocol << 8U | flags << 16U | pace << 24U, 4);
    const uint32_t words[] = {nonce, echo, received, game, version};
    for (const uint32_t word : words) message.put(word, 4);
    message.put_name(name);
    message.send(0);
  }

  bool read(Incoming &message) {
    newest = message.take(1);
    oldest = message.take(1);
    flags = message.take(1);
    pace = message.take(1);
    nonce = message.take(4);
    echo = message.take(4);
    received = message.take(4);
    game = message.take(4);
    version = message.take(4);
    char name[name_size + 1];  // Only tools show it.
    message.take_name(name);
    if ((flags & is_replay) != 0) recorded_nonce = message.take(4);
    return message.ok() && nonce != 0;
  }
};

}  // namespace vgc::lockstep
