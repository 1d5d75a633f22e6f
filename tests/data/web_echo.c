// A web build in small: it dials as the SDK does, sends from its very first frame, gives up on a
// socket as soon as a send fails or a frame is cut, and sends every message back. But it keeps
// one that begins with "keep", and crashes at one that begins with "stop".
#include <arpa/inet.h>
#include <emscripten.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int sock = -1;

static void hang_up(void) {
  close(sock);
  sock = -1;
}

static void put(const void *data, int size) {
  if (sock >= 0 && send(sock, data, size, 0) != size) hang_up();
}

static int take(void *data, int size) {
  if (recv(sock, data, size, 0) == size) return 1;
  hang_up();
  return 0;
}

static void send_message(const void *data, int size) {
  unsigned char header[10] = {'3', '2', 'B', 'L', 'U', 'S', 'E', 'R', size, size >> 8};
  put(header, sizeof header);
  put(data, size);
}

static void dial(void) {
  struct sockaddr_in address = {AF_INET, htons(12977), {htonl(INADDR_LOOPBACK)}};
  sock = socket(AF_INET, SOCK_STREAM, 0);
  connect(sock, (struct sockaddr *)&address, sizeof address);
  send_message("hello", 5);
}

static void frame(void) {
  static unsigned char data[65535];
  if (sock < 0) dial();
  while (sock >= 0 && poll(&(struct pollfd){sock, POLLIN}, 1, 0) > 0 && take(data, 8)) {
    if (!memcmp(data, "32BLMLTI", 8)) {
      if (take(data, 1) && data[0] == 1) put("32BLMLTI\2", 9);
    } else if (take(data, 2)) {
      int size = data[0] | data[1] << 8;
      if (!take(data, size)) break;
      if (size >= 4 && !memcmp(data, "stop", 4)) abort();
      if (size < 4 || memcmp(data, "keep", 4)) send_message(data, size);
    }
  }
}

int main(void) { emscripten_set_main_loop(frame, 0, 0); }
