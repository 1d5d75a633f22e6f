// The main loop and the pipe of a desktop build that connects, for `vgc sim PROGRAM` to run.
//
//   --connect ADDRESS   dial this, on $STAND_IN_PORT or else the SDK's port
//   --buttons FILE      hold the buttons whose bits are the number in this file
//   --frames FILE       append a line of what was drawn, whenever that changes
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <string>

#include "32blit.hpp"

namespace {

const char *address = "127.0.0.1", *buttons_path = nullptr;
FILE *frames = nullptr;
int peer = -1;
bool enabled = false, shaken = false;
uint32_t dialled_at = 0;
std::string incoming, frame, last_frame;
void (*on_message)(const uint8_t *, uint16_t) = nullptr;

void hang_up() {
  if (peer >= 0) close(peer);
  peer = -1, shaken = false;
  incoming.clear();
}

void dial() {
  const char *port = getenv("STAND_IN_PORT");
  sockaddr_in to{};
  to.sin_family = AF_INET;
  to.sin_port = htons(uint16_t(port ? atoi(port) : 12977));
  inet_pton(AF_INET, address, &to.sin_addr);
  peer = socket(AF_INET, SOCK_STREAM, 0);
  const int on = 1;
  setsockopt(peer, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  if (connect(peer, reinterpret_cast<sockaddr *>(&to), sizeof to)) hang_up();
  dialled_at = blit::now();
}

void receive() {
  char bytes[4096];
  const ssize_t got = recv(peer, bytes, sizeof bytes, MSG_DONTWAIT);
  if (got == 0 || (got < 0 && errno != EAGAIN)) return hang_up();
  if (got > 0) incoming.append(bytes, size_t(got));
  while (incoming.size() > 8) {
    const auto *data = reinterpret_cast<const uint8_t *>(incoming.c_str());
    size_t end = 9;
    if (incoming.compare(0, 8, "32BLMLTI") == 0) {
      shaken = data[8];
      if (data[8] == 1) send(peer, "32BLMLTI\2", 9, 0);
    } else {
      end = 10u + data[8] + 256u * data[9];
      if (incoming.size() < end) return;
      if (on_message) on_message(data + 10, uint16_t(end - 10));
    }
    incoming.erase(0, end);
  }
}

void read_buttons() {
  uint32_t held = blit::buttons.state;
  if (FILE *file = buttons_path ? fopen(buttons_path, "r") : nullptr) {
    if (fscanf(file, "%u", &held) != 1) held = blit::buttons.state;  // It is being written.
    fclose(file);
  }
  blit::buttons = {held, held & ~blit::buttons.state, blit::buttons.state & ~held};
}

}  // namespace

namespace blit {

AudioChannel channels[8];
ButtonState buttons{};
const Font minimal_font{};
Surface screen;
void (*on_quit)() = nullptr;
void (*&message_received)(const uint8_t *, uint16_t) = on_message;

bool pressed(uint32_t button) { return buttons.state & button; }
void set_screen_mode(ScreenMode) {}

uint32_t now() {
  timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return uint32_t(time.tv_sec * 1000 + time.tv_nsec / 1000000);
}

uint32_t random() { return uint32_t(getpid()) * 2654435761u + uint32_t(::random()); }

int debugf(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int size = vprintf(format, arguments);
  va_end(arguments);
  return size;
}

void Surface::clear() { frame.clear(); }

void Surface::rectangle(const Rect &rect) {
  char words[64];
  snprintf(words, sizeof words, "[%d,%d %dx%d]", rect.x, rect.y, rect.w, rect.h);
  frame += words;
}

void Surface::text(std::string_view text, const Font &, const Point &, bool, TextAlign) {
  frame += '<';
  for (char letter : text) frame += letter == '\n' ? ' ' : letter;
  frame += '>';
}

bool is_multiplayer_connected() { return shaken; }

void enable_multiplayer() {
  enabled = true;
  dial();
}

void disable_multiplayer() {
  enabled = false;
  hang_up();
}

void send_message(const uint8_t *data, uint16_t size) {
  std::string whole = std::string("32BLUSER") + char(size) + char(size >> 8);
  whole.append(reinterpret_cast<const char *>(data), size);
  if (peer >= 0) send(peer, whole.data(), whole.size(), 0);
}

}  // namespace blit

int main(int count, char **words) {
  for (int i = 1; i + 1 < count; i++) {
    if (!strcmp(words[i], "--connect")) address = words[i + 1];
    if (!strcmp(words[i], "--buttons")) buttons_path = words[i + 1];
    if (!strcmp(words[i], "--frames")) frames = fopen(words[i + 1], "a");
  }
  signal(SIGPIPE, SIG_IGN);
  for (init();; usleep(10000)) {
    if (enabled && peer < 0 && blit::now() - dialled_at > 5000) dial();
    if (peer >= 0) receive();
    read_buttons();
    update(blit::now());
    render(blit::now());
    if (frames && frame != last_frame) {
      fprintf(frames, "%s\n", (last_frame = frame).c_str());
      fflush(frames);
    }
  }
}
