// The console's table of functions, for console.cpp and for tests of the table itself.
#pragma once

#include <cstdint>

namespace os {

enum Function {
  set_screen_mode = 0,
  now = 2,
  random,
  exit,
  debug,
  is_multiplayer_connected = 28,
  set_multiplayer_enabled,
  send_message,
  set_screen_mode_format = 34,
  get_screen_data = 42,
  set_framebuffer,
};

inline const volatile uint16_t *const version = reinterpret_cast<uint16_t *>(0x10000200);

template <typename Result = uint32_t, typename... Arguments>
Result call(unsigned function, Arguments... arguments) {
  const uint32_t address = reinterpret_cast<const uint32_t *>(0x10000208)[function];
  return reinterpret_cast<Result (*)(Arguments...)>(address)(arguments...);
}

struct Shared {
  uint32_t buttons, unused[11];
  void (*message_received)(const uint8_t *, uint16_t);
  uint32_t also_unused[2];
  void (*on_quit)();
};

inline Shared &shared() { return *reinterpret_cast<Shared *>(0x20000000); }

}  // namespace os
