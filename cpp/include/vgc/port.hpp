// Shares the SDK's one message pipe among this library's services and the game's own messages.
// Games do not include this header: they use a service, such as vgc::Match.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "32blit.hpp"
#include "engine/multiplayer.hpp"
#include "netcode/quit.hpp"

namespace vgc::port {

/// Each of our messages starts with this prefix. The next byte has the service in its high four
/// bits, and the kind of message in its low four.
inline constexpr uint8_t prefix[] = {0xF7, 'v', 'g'};
inline constexpr size_t heading_size = sizeof prefix + 1;

enum class ServiceId : uint8_t { Match = 0, Files = 1 };

using Handler = void (*)(const uint8_t *data, uint16_t size);

/// Writes the first `heading_size` bytes of a message.
inline void write_heading(uint8_t *message, ServiceId service, uint8_t kind) {
  std::memcpy(message, prefix, sizeof prefix);
  message[sizeof prefix] = static_cast<uint8_t>(static_cast<unsigned>(service) << 4U | kind);
}

/// Continues zlib's CRC-32, which starts from 0. The pipe has no checksum, and fills a frame that
/// was cut short with whatever comes next.
inline uint32_t crc32(uint32_t crc, const uint8_t *data, size_t size) {
  crc = ~crc;
  for (size_t i = 0; i < size; i++) {
    crc ^= data[i];
    for (int bit = 0; bit < 8; bit++) crc = (crc >> 1U) ^ ((crc & 1U) != 0 ? 0xEDB88320U : 0U);
  }
  return ~crc;
}

/// Something that sends and receives messages with the prefix. Any number can be open at once.
class Service {
 public:
  /// Gets the game's own messages. If no open service has one, they go to the function that the
  /// game put in `blit::message_received`.
  Handler on_message = nullptr;

  Service(const Service &) = delete;
  Service &operator=(const Service &) = delete;
  Service(Service &&) = delete;
  Service &operator=(Service &&) = delete;

 protected:
  explicit Service(ServiceId id) : id_(id) {}

  // A global's destructor runs after a desktop build has freed its pipe, so this calls no function
  // of the SDK.
  ~Service() { unlist(); }

  /// A message for this service has come. `message` includes the heading.
  virtual void receive(uint8_t kind, const uint8_t *message, size_t size) = 0;

  /// The player is quitting the game. The service may still send, and is closed afterwards.
  virtual void quit() {}

  /// Starts receiving. Pass false if the game enables and disables multiplayer itself.
  void open(bool enable = true) {
    unlist();
    next_ = first_;
    first_ = this;
    needs_pipe_ = enable;
    take_hooks();
    if (enable && !enabled_) {
      enabled_ = true;
      // A connection that is already up was inherited from another game, or made by this one.
      // Enabling a desktop build twice would break it.
      if (!blit::is_multiplayer_connected()) blit::enable_multiplayer();
    }
  }

  /// Stops receiving. The last service to close disables multiplayer. The hooks stay, so that our
  /// messages that are still on their way do not reach the game's handler.
  void close() {
    unlist();
    poll();
  }

  /// Call after a last message, and before `close`. A desktop build closes its socket as it
  /// disables, and the other one then drops what it has not read if it tries to send first. So
  /// disabling waits for an update or a message that comes a little later.
  static void linger() {
    if (detail::is_console) return;
    lingering_ = true;
    lingering_since_ = blit::now();
  }

  /// Call on every update, open or not. It takes back any hook that the game has set since, and
  /// finishes a `close` that had to wait.
  static void poll() {
    if (first_ != nullptr) take_hooks();
    disable_if_unused();
  }

 private:
  static constexpr uint32_t linger_ms = 100;

  static bool is_lingering() { return !detail::is_console && lingering_; }

  static void disable_if_unused() {
    if (is_lingering() && blit::now() - lingering_since_ < linger_ms) return;
    lingering_ = false;
    for (const Service *service = first_; service != nullptr; service = service->next_) {
      if (service->needs_pipe_) return;
    }
    if (enabled_ && can_disable()) {
      enabled_ = false;
      blit::disable_multiplayer();
    }
  }

  // A desktop build that is disabled while it listens goes on using a freed socket. Only a
  // connection shows that it is not listening.
  static bool can_disable() { return detail::is_console || blit::is_multiplayer_connected(); }

  static void take_hooks() {
    if (blit::message_received != dispatch) {
      games_handler_ = blit::message_received;
      blit::message_received = dispatch;
    }
    detail::watch_for_quit(detail::QuitWatcher::Port, quit_all);
  }

  static void dispatch(const uint8_t *data, uint16_t size) {
    if (is_lingering()) disable_if_unused();
    const bool ours = size >= heading_size && std::memcmp(data, prefix, sizeof prefix) == 0;
    for (Service *service = first_; service != nullptr; service = service->next_) {
      if (ours && static_cast<ServiceId>(data[sizeof prefix] >> 4U) == service->id_) {
        return service->receive(static_cast<uint8_t>(data[sizeof prefix] & 0x0FU), data, size);
      }
      if (!ours && service->on_message != nullptr) return service->on_message(data, size);
    }
    // The game's handler may pass messages on to the one that it replaced, which is this one.
    if (ours || games_handler_ == nullptr || in_games_handler_) return;
    in_games_handler_ = true;
    games_handler_(data, size);
    in_games_handler_ = false;
  }

  // The console's OS leaves multiplayer enabled for the next game, unless this one disables it.
  static void quit_all() {
    while (Service *service = first_) {
      service->quit();
      service->close();
    }
    lingering_ = false;
    disable_if_unused();
  }

  void unlist() {
    for (Service **link = &first_; *link != nullptr; link = &(*link)->next_) {
      if (*link == this) {
        *link = next_;
        return;
      }
    }
  }

  static inline Service *first_ = nullptr;
  static inline Handler games_handler_ = nullptr;
  static inline uint32_t lingering_since_ = 0;
  static inline bool lingering_ = false;
  static inline bool enabled_ = false;
  static inline bool in_games_handler_ = false;

  Service *next_ = nullptr;
  ServiceId id_;
  bool needs_pipe_ = false;
};

}  // namespace vgc::port
