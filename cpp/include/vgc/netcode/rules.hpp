// What a game gives to its guest, and what it reads back.
#pragma once

#include <cstddef>
#include <cstdint>

namespace vgc {

/// Changes whenever a game's header would have to be generated again.
constexpr int revision = 2;

/// The base of a generated `Rules`. Derive from that, and hide whichever of these you like.
struct Defaults {
  /// To predict, supply both of these, doing what the Python functions of the same names do:
  ///   static Part *avatar(State &state, int player);  // Or nullptr.
  ///   static void move(State &state, int player, const Input &input);
  static constexpr std::nullptr_t avatar = nullptr, move = nullptr;

  /// Called with each event, once and in order, when the view reaches its tick.
  template <class Event>
  static void on_event(const Event &) {}

  static constexpr const char *button = "A";  ///< The one that calls `confirm`, for `status`.
  static constexpr size_t columns = 22;       ///< Characters in a line of `status`.
  static constexpr uint16_t window = 512;     ///< Bytes that may be on their way here: 64 to 512.
  static constexpr size_t history_bytes = 16384;  ///< For snapshots, of which it keeps 4 to 16.
  static constexpr size_t queue_bytes = 1024;     ///< For commands, and again for events: 4 to 32.
};

/// Four of the SDK's five functions. The fifth, `message_received`, calls `Guest::receive`.
struct Pipe {
  bool (*connected)();
  void (*enable)();
  void (*disable)();
  void (*send)(const uint8_t *data, uint16_t size);
};

/// Where a match stands.
enum class Phase : uint8_t { Waiting, Countdown, Playing, Over, OpponentLeft };

/// The code of a goodbye. A newer authority may send others.
enum class Code : uint8_t {
  None = 0,
  Refused = 1,
  Mismatch = 2,
  Full = 3,
  Kicked = 4,
  Replaced = 5,
  RulesFailed = 6,
  ShuttingDown = 7,
  TlsRequired = 8,
  TryAgain = 16,  // From here up, the guest tries again by itself.
  Left = 17,
  TimedOut = 18,
  Stalled = 19,
};

/// In place of a player.
constexpr int nobody = -1;

/// A seat in the room.
struct Player {
  bool seated = false;
  bool away = false;  ///< Their seat is being kept for them.
  bool ready = false;
  char name[17]{};  ///< Its start, in printable ASCII.
};

/// How the connection is doing. The counts are since the program started.
struct Figures {
  uint32_t round_trip_ms = 0;  ///< The latest, with any wait in the console's USB queue.
  uint32_t unconfirmed = 0;    ///< Inputs that the latest snapshot did not yet include.
  uint32_t snapshots = 0;
  uint32_t refused = 0;        ///< Messages that were not valid.
  uint32_t lost_commands = 0;  ///< Those not yet confirmed when a seat was lost.
};

}  // namespace vgc
