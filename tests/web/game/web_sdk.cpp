// Runs a game as the SDK's web build does: on Emscripten's sockets, from the browser's frames, and
// with keys read by their old codes. It sends a header and its message apart, and takes one
// handshake in each frame.
#include <arpa/inet.h>
#include <emscripten.h>
#include <emscripten/html5.h>
#include <sys/socket.h>
#include <unistd.h>

#include <string>

#include "32blit.hpp"

namespace {

int peer = -1;
bool shaken = false;
uint32_t held = 0;
std::string incoming;
void (*on_message)(const uint8_t *, uint16_t) = nullptr;

void receive() {
  char bytes[4096];
  for (ssize_t got; (got = recv(peer, bytes, sizeof bytes, 0)) > 0;) {
    incoming.append(bytes, size_t(got));
  }
  while (!incoming.empty()) {
    const auto *data = reinterpret_cast<const uint8_t *>(incoming.data());
    if (incoming.compare(0, 8, "32BLMLTI") == 0) {
      shaken = incoming.at(8);
      if (data[8] == 1) send(peer, "32BLMLTI\2", 9, 0);
      incoming.erase(0, 9);
      return;
    }
    const auto size = uint16_t(data[8] | data[9] << 8);
    if (!size || incoming.size() < 10u + size) abort();  // The real one would disconnect.
    if (on_message) on_message(data + 10, size);
    incoming.erase(0, 10u + size);
  }
}

EM_BOOL on_key(int type, const EmscriptenKeyboardEvent *event, void *) {
  const uint32_t button = event->keyCode == 39   ? blit::DPAD_RIGHT
                          : event->keyCode == 90 ? blit::A
                                                 : 0u;
  held = type == EMSCRIPTEN_EVENT_KEYDOWN ? held | button : held & ~button;
  return true;  // SDL takes every key.
}

void frame() {
  if (peer >= 0) receive();
  const uint32_t before = blit::buttons.state;
  blit::buttons = {held, held & ~before, before & ~held};
  update(blit::now());  // The SDK updates 100 times a second, and a browser has 60 frames.
  blit::buttons = {held, 0, 0};
  update(blit::now());
  render(blit::now());
}

}  // namespace

namespace blit {

ButtonState buttons{};
void (*on_quit)() = nullptr;
void (*&message_received)(const uint8_t *, uint16_t) = on_message;

uint32_t now() { return uint32_t(emscripten_get_now()); }
uint32_t random() { return uint32_t(emscripten_random() * 4e9); }
int debugf(const char *, ...) { return 0; }
bool is_multiplayer_connected() { return shaken; }

void enable_multiplayer() {
  sockaddr_in to{};
  to.sin_family = AF_INET;
  to.sin_port = htons(12977);
  to.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  peer = socket(AF_INET, SOCK_STREAM, 0);
  connect(peer, reinterpret_cast<sockaddr *>(&to), sizeof to);
}

void disable_multiplayer() {
  close(peer);
  peer = -1, shaken = false;
}

void send_message(const uint8_t *data, uint16_t size) {
  const std::string header = std::string("32BLUSER") + char(size) + char(size >> 8);
  send(peer, header.data(), header.size(), 0);
  send(peer, data, size, 0);
}

}  // namespace blit

int main() {
  emscripten_run_script("document.title = 'Dots <b>'");  // SDL sets the title; the SDK uses eval.
  emscripten_set_keydown_callback(EMSCRIPTEN_EVENT_TARGET_WINDOW, nullptr, false, on_key);
  emscripten_set_keyup_callback(EMSCRIPTEN_EVENT_TARGET_WINDOW, nullptr, false, on_key);
  init();
  emscripten_set_main_loop(frame, 0, true);
}
