// A game with files, and messages of its own. It is built as a .blit, and by rig.cpp.
//
// It sends "arrived" for each file that does, and echoes other messages, of which some are orders.
#include "vgc/files.hpp"

namespace {

vgc::Files files;
uint8_t level[65536], save[1000];
uint32_t ticks[300];
bool is_ticking = false;

void arrived(const char *, const uint8_t *, size_t size) {
  const uint8_t news[] = {'a', 'r', 'r', 'i', 'v', 'e', 'd', uint8_t(size), uint8_t(size >> 8U)};
  blit::send_message(news, sizeof news);
}

void on_message(const uint8_t *data, uint16_t size) {
  if (size == 1 && *data == 'R') files.remove("level.bin");
  if (size == 1 && *data == 'S') files.offer("save", save, 10);
  if (size == 1 && *data == 'T') is_ticking = !is_ticking;
  blit::send_message(data, size);
}

}  // namespace

void init() {
  for (size_t i = 0; i < sizeof save; i++) save[i] = uint8_t(i);
  blit::message_received = on_message;
  files.accept("level.bin", level, sizeof level, arrived);
  files.offer("level.bin", level, 0);
  files.accept("inbox", level, 100, nullptr);
  files.offer("save", save, sizeof save);
  files.offer("ticks", ticks, sizeof ticks);
  files.begin();
}

void update(uint32_t) {
  files.update();
  for (uint32_t &each : ticks) each += is_ticking;
}

void render(uint32_t) {}
