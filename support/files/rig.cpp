// game.cpp and the SDK under it, with no loop or pipe of their own.
//
// As a shared library it is driven by tests/files. With -DSCRIPTED it is a program that takes
// each message from its input, so that it can run under the sanitizers.
#include <cstdio>
#include <vector>

#include "game.cpp"

using Sender = void (*)(const uint8_t *data, uint16_t size);

namespace {
Sender sender = nullptr, handler = nullptr;
}

namespace blit {

void (*&message_received)(const uint8_t *, uint16_t) = handler;
void (*on_quit)() = nullptr;

uint32_t now() { return 0; }
bool is_multiplayer_connected() { return true; }
void enable_multiplayer() {}
void disable_multiplayer() {}
void send_message(const uint8_t *data, uint16_t size) { sender(data, size); }
int debugf(const char *, ...) { return 0; }

}  // namespace blit

#define EXPORTED extern "C" __attribute__((visibility("default")))

EXPORTED void start(Sender given) {
  sender = given;
  init();
}

EXPORTED void deliver(const uint8_t *data, uint16_t size) {
  handler(data, size);
  update(0);
}

#ifdef SCRIPTED
int main() {
  start([](const uint8_t *data, uint16_t size) {
    if (size > 4 && data[0] == 0xF7) std::printf("%d %d\n", data[3], size);
  });
  for (uint16_t size; std::fread(&size, sizeof size, 1, stdin) == 1;) {
    std::vector<uint8_t> data(size);  // Of the exact size, so that a read past its end is seen.
    if (std::fread(data.data(), size, 1, stdin) != 1) return 1;
    deliver(data.data(), size);
  }
}
#endif
