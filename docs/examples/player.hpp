#pragma once
#include <cstdint>

struct PlayerState {
  int16_t x, y;
  uint8_t facing;
};
