// Stands in for a game's desktop build, with the quirks of D1 to D7 in docs/protocols/pipe.md.
//
// It echoes every message but these: "crash", "quit", "off" (disables multiplayer), "pid" and
// "ticks" (answered in decimal), "score" (answered with a Score), and a Score, which it prints.
// "save" counts up in a file under $XDG_DATA_HOME, and is answered with the count and the folder.
// With a window (-DWITH_X11), each key sends its name, and the picture is red left of blue.
//
//   --say TEXT    send this at each connection, and echo nothing
//   --after MS    enable multiplayer this late; -1 for never
//   --stall       be busy for 0.3 s as the window opens, like Mesa
//   --on-key      enable multiplayer at the first key
//
// The real port is fixed. Here it is $STAND_IN_PORT, so that tests can run side by side.
#include <arpa/inet.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#ifdef WITH_X11
#include <X11/Xlib.h>
#endif

#include "stand_in.hpp"

namespace {

std::string address = "127.0.0.1", greeting;
int peer = -1;
long ticks = 0, next_dial = 0;
bool enabled = false, shaken = false, after_empty = false, stall = false;

long now_ms() {
  using namespace std::chrono;
  static const auto start = steady_clock::now();
  return duration_cast<milliseconds>(steady_clock::now() - start).count();
}

void hang_up() {  // D3: with no 0.
  close(peer);
  peer = -1;
  shaken = after_empty = false;
}

void dial() {
  sockaddr_in to{};
  to.sin_family = AF_INET;
  to.sin_port = htons(atoi(getenv("STAND_IN_PORT")));
  inet_pton(AF_INET, address.c_str(), &to.sin_addr);
  peer = socket(AF_INET, SOCK_STREAM, 0);
  if (connect(peer, reinterpret_cast<sockaddr *>(&to), sizeof to)) hang_up();
  next_dial = now_ms() + 5000;  // D5
}

void send_message(const std::string &data) {  // D6: two blocking writes.
  const std::string header = std::string("32BLUSER") + char(data.size()) + char(data.size() >> 8);
  send(peer, header.data(), header.size(), 0);
  send(peer, data.data(), data.size(), 0);
}

void on_message(const std::string &data) {
  Score score{};
  if (data == "crash") {
    printf("last words\n");
    fprintf(stderr, "assertion failed \x1b[31m\n");
    abort();
  } else if (data == "quit") {
    exit(0);
  } else if (data == "off") {
    enabled = false;
    hang_up();
  } else if (data == "pid" || data == "ticks") {
    send_message(std::to_string(data == "pid" ? getpid() : ticks));
  } else if (data == "save") {
    const std::string folder = getenv("XDG_DATA_HOME");
    FILE *file = fopen((folder + "/save0").c_str(), "a");
    fputc('+', file);
    const long count = ftell(file);
    fclose(file);
    send_message(std::to_string(count) + " " + folder);
  } else if (data == "score") {
    score.kind = 1;
    score.points = -7;
    send_message(std::string(reinterpret_cast<char *>(&score), sizeof score));
  } else if (data.size() == sizeof score && data[0] == 1) {
    memcpy(&score, data.data(), sizeof score);
    printf("points %ld\n", score.points);
  } else if (greeting.empty()) {
    send_message(data);
  }
}

std::string take(size_t size) {
  std::string data(size, 0);
  if (size && recv(peer, &data[0], size, MSG_WAITALL) != ssize_t(size)) hang_up();
  return data;
}

void receive() {
  for (pollfd ready{peer, POLLIN, 0}; peer >= 0 && poll(&ready, 1, 0) > 0;) {
    if (after_empty) return hang_up();  // D4
    const std::string header = take(8);  // D2: it never searches.
    if (header == "32BLMLTI") {
      const char value = take(1)[0];
      shaken = value;
      if (value == 1) send(peer, "32BLMLTI\2", 9, 0);  // D1
      return;
    }
    if (header == "32BLUSER") {
      const std::string length = take(2);
      const std::string data = take(uint8_t(length[0]) | uint8_t(length[1]) << 8);
      after_empty = data.empty();
      if (peer >= 0 && !after_empty) on_message(data);
    }
  }
}

// Draws a frame, and returns the name of a key that has gone down, if any.
std::string update_window() {
  std::string key;
#ifdef WITH_X11
  static Display *display = XOpenDisplay(nullptr);
  if (!display) return "";
  static Window window = 0;
  if (!window) {
    window = XCreateSimpleWindow(display, DefaultRootWindow(display), 30, 20, 64, 48, 0, 0, 0xFF);
    XStoreName(display, window, "stand-in");
    XSelectInput(display, window, KeyPressMask | KeyReleaseMask);
    Atom ping = XInternAtom(display, "_NET_WM_PING", False);
    XSetWMProtocols(display, window, &ping, 1);
    XMapWindow(display, window);
    XFlush(display);
    if (stall) usleep(300000);
  }
  XSetForeground(display, DefaultGC(display, 0), 0xFF0000);
  XFillRectangle(display, window, DefaultGC(display, 0), 0, 0, 32, 48);
  // Later events wait for the next tick, so that a ping is answered only once a key has been seen.
  for (int waiting = XPending(display); waiting; waiting--) {
    XEvent event;
    XNextEvent(display, &event);
    if (event.type == KeyPress) key = XKeysymToString(XLookupKeysym(&event.xkey, 0));
    if (event.type == KeyRelease) key = "";  // Like the SDK, it misses a tap within one tick.
    if (event.type == ClientMessage) {
      event.xclient.window = DefaultRootWindow(display);
      XSendEvent(display, event.xclient.window, False, SubstructureNotifyMask, &event);
    }
  }
#endif
  return key;
}

}  // namespace

int main(int argc, char **argv) {
  long enable_at = 0;
  bool on_key = false;
  for (int i = 1; i < argc; i++) {
    const std::string flag = argv[i];
    if (flag == "--connect") address = argv[++i];
    if (flag == "--say") greeting = argv[++i];
    if (flag == "--after") enable_at = atol(argv[++i]);
    if (flag == "--stall") stall = true;
    if (flag == "--on-key") on_key = true, enable_at = -1;
  }
  const char *video = getenv("SDL_VIDEODRIVER");
  if (!video || !strcmp(video, "dummy")) return fprintf(stderr, "no OpenGL\n"), 1;  // D7
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  signal(SIGPIPE, SIG_IGN);

  for (bool was_connected = false;; ticks++, usleep(10000)) {
    const std::string key = update_window();
    if ((enable_at >= 0 && now_ms() >= enable_at) || (on_key && !key.empty())) {
      enabled = true, on_key = false, enable_at = -1;
    }
    if (enabled && peer < 0 && now_ms() >= next_dial) dial();
    if (shaken != was_connected) {
      printf(shaken ? "connected\n" : "alone\n");  // Never flushed, like blit::debug.
      if (shaken && !greeting.empty()) send_message(greeting);
    }
    was_connected = shaken;
    if (shaken && !key.empty()) send_message(key);
    receive();
  }
}
