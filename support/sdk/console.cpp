// What sdk.cpp is for a desktop build, for a .blit: its header, its start, and 32blit.hpp's
// functions. Text is not drawn. little_libc.cpp stands in for the C library.
#include <cstdarg>
#include <cstdio>

#include "32blit.hpp"
#include "os.hpp"

extern "C" {
extern uint32_t data_source[], data_start[], data_end[], heap_start[];
extern char image_start[], image_size[];
extern void (*constructors_start[])(), (*constructors_end[])();
bool start();
}

namespace {

uint16_t framebuffer[128 * 128];
struct {
  uint16_t *pixels;
  int32_t width, height, format;
  void *unused[4];
} surface;
uint32_t updated_until;

void draw(uint32_t time) {
  surface.pixels = os::call<uint16_t *>(os::get_screen_data);
  render(time);
}

// Makes up for missed updates, as the SDK's does.
int tick(uint32_t time) {
  if (!updated_until) updated_until = time;
  for (; time - updated_until >= 10; updated_until += 10) {
    const uint32_t held = os::shared().buttons, before = blit::buttons.state;
    blit::buttons = {held, held & ~before, before & ~held};
    update(updated_until);
  }
  return 10;
}

[[gnu::section(".header"), gnu::used]] const struct {
  char magic[4];
  void (*render)(uint32_t);
  int (*tick)(uint32_t);
  bool (*init)();
  const char *size;
  uint32_t device;
  uint16_t major, minor;
  const char *address;
} header = {{'B', 'L', 'I', 'T'},   draw,       tick, start, image_size, 3, BLIT_API_VERSION_MAJOR,
            BLIT_API_VERSION_MINOR, image_start};

}  // namespace

bool start() {
  volatile uint32_t *word = data_start;
  for (const uint32_t *from = data_source; word < data_end;) *word++ = *from++;
  while (word < heap_start) *word++ = 0;
  if (os::version[1] < BLIT_API_VERSION_MINOR) return false;
  for (auto constructor = constructors_start; constructor < constructors_end; constructor++) {
    (*constructor)();
  }
#if BLIT_API_VERSION_MINOR >= 5
  os::shared().on_quit = [] {
    if (blit::on_quit) blit::on_quit();
  };
#endif
  os::call(os::set_framebuffer, framebuffer, sizeof framebuffer, 128, 128);
  blit::set_screen_mode(blit::lores);
  init();
  return true;
}

namespace blit {

AudioChannel channels[8];
ButtonState buttons;
const Font minimal_font{};
Surface screen;
void (*on_quit)();
void (*&message_received)(const uint8_t *, uint16_t) = os::shared().message_received;

bool pressed(uint32_t button) { return buttons.state & button; }
uint32_t now() { return os::call(os::now); }
uint32_t random() { return os::call(os::random); }

int debugf(const char *format, ...) {
  char text[256];
  va_list arguments;
  va_start(arguments, format);
  const int size = vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  os::call(os::debug, +text);
  return size;
}

void set_screen_mode(ScreenMode mode) {
  surface = {nullptr, 0, 0, -1, {}};
  os::call(os::set_screen_mode_format, int(mode), &surface);
}

void Surface::clear() { rectangle({0, 0, surface.width, surface.height}); }

void Surface::rectangle(const Rect &rect) {
  const auto colour = uint16_t(pen.r >> 3 | pen.g >> 2 << 5 | pen.b >> 3 << 11);
  const int32_t right = rect.x + rect.w < surface.width ? rect.x + rect.w : surface.width;
  for (int32_t y = rect.y < 0 ? 0 : rect.y; y < rect.y + rect.h && y < surface.height; y++) {
    uint16_t *row = surface.pixels + y * surface.width;
    for (int32_t x = rect.x < 0 ? 0 : rect.x; x < right; x++) row[x] = colour;
  }
}

void Surface::text(std::string_view, const Font &, const Point &, bool, TextAlign) {}

bool is_multiplayer_connected() { return os::call<bool>(os::is_multiplayer_connected); }
void enable_multiplayer() { os::call(os::set_multiplayer_enabled, true); }
void disable_multiplayer() { os::call(os::set_multiplayer_enabled, false); }
void send_message(const uint8_t *data, uint16_t size) { os::call(os::send_message, data, size); }

}  // namespace blit
