#pragma once

#include <cstdint>

namespace blit {

bool is_multiplayer_connected();
void enable_multiplayer();
void disable_multiplayer();
void send_message(const uint8_t *data, uint16_t size);
extern void (*&message_received)(const uint8_t *data, uint16_t size);

}  // namespace blit
