// Stands in for the few parts of the SDK that our programs use. sdk.cpp makes them run.
#pragma once

#include <cstdint>
#include <string_view>

#include "engine/api_version.h"
#include "engine/multiplayer.hpp"

namespace blit {

enum Button : unsigned {
  DPAD_LEFT = 1,
  DPAD_RIGHT = 2,
  DPAD_UP = 4,
  DPAD_DOWN = 8,
  A = 16,
  B = 32,
  X = 64,
  Y = 128,
  MENU = 256,
};
enum ScreenMode { lores, hires };
enum TextAlign { top_left, top_center, top_right, center_center };

struct ButtonState {
  operator uint32_t() const { return state; }
  uint32_t state, pressed, released;
};
struct Font {};
struct Pen {
  Pen(int red, int green, int blue) : r(uint8_t(red)), g(uint8_t(green)), b(uint8_t(blue)) {}
  uint8_t r, g, b, a = 255;
};
struct Point {
  Point(int32_t across, int32_t down) : x(across), y(down) {}
  int32_t x, y;
};
struct Rect {
  Rect(int32_t left, int32_t top, int32_t width, int32_t height)
      : x(left), y(top), w(width), h(height) {}
  int32_t x, y, w, h;
};
struct Size {
  int32_t w, h;
};
struct Vec2 {
  Vec2() = default;
  constexpr explicit Vec2(float across, float down) : x(across), y(down) {}
  float x, y;
};
struct Vec3 {
  float x, y, z;
};
enum Waveform { NOISE = 128, SQUARE = 64 };
struct AudioChannel {
  void trigger_attack() {}
  uint8_t waveforms;
  uint16_t frequency, attack_ms, decay_ms, sustain, volume;
};
struct Surface {
  void clear();
  void circle(const Point &at, int32_t radius) {
    rectangle(Rect(at.x - radius, at.y - radius, 2 * radius, 2 * radius));
  }
  void rectangle(const Rect &rect);
  void text(std::string_view text, const Font &font, const Point &at, bool variable, TextAlign);
  Size measure_text(std::string_view, const Font &) { return {0, 0}; }
  std::string_view wrap_text(std::string_view text, int32_t, const Font &) { return text; }
  Pen pen{0, 0, 0};
};

extern AudioChannel channels[8];
extern ButtonState buttons;
extern const Font minimal_font;
extern Surface screen;
#if BLIT_API_VERSION_MINOR >= 5
extern void (*on_quit)();
#endif

bool pressed(uint32_t button);
uint32_t now();
uint32_t random();
int debugf(const char *format, ...);
void set_screen_mode(ScreenMode mode);

}  // namespace blit

void init();
void update(uint32_t time);
void render(uint32_t time);
