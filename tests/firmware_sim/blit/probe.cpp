// A game that does what each message's first letter says, for the tests of the emulator.
// The tests look for the lines that are marked with a comment.
#include <cstring>
#include <functional>
#include <string_view>

#include "32blit.hpp"
#include "os.hpp"

using namespace blit;

namespace {

// How libstdc++ lays out a std::string, and the SDK a FileInfo.
struct String {
  const char *data;
  size_t size, capacity[4];
};
struct FileInfo {
  String name;
  uint32_t flags, size;
};

constexpr unsigned list_files = 11;

uint32_t updates, frames, wait_in_update;
bool chatty;
uint8_t scratch[4096];
volatile uint32_t sink;

template <typename Value>
void reply(const Value &value) {
  send_message(reinterpret_cast<const uint8_t *>(&value), sizeof value);
}

[[gnu::always_inline]] inline void poke(uint32_t address) {
  *reinterpret_cast<volatile uint32_t *>(address) = 1;  // poke
  asm volatile("nop");  // Or the compiler shares this store with another line.
}

[[gnu::noinline]] void spin() {
  for (;;) sink = sink + 1;  // spin
}

[[gnu::noinline]] uint32_t descend(uint32_t depth) {
  volatile uint8_t frame[1000];
  frame[0] = 1;
  return depth ? descend(depth - 1) + frame[0] : 0;
}

[[gnu::noinline]] void hoard(uint32_t size) {
  sink = reinterpret_cast<uint32_t>(new uint8_t[size]);  // hoard
}

[[gnu::noinline, gnu::long_call, gnu::section(".in_ram")]] uint32_t twice(uint32_t value) {
  return sink = 2 * value;
}

// The coprocessor's sequences for doubles: loads, steps, and a read that names the operation.
#define LOAD "mrc2 p4, 0, r15, c0, c0, 1\n mcrr p4, 1, %Q1, %R1, c0\n mcrr p4, 1, %Q2, %R2, c1\n"
#define STEPS "cdp p4, 0, c0, c0, c1, 0\n nop\n cdp p4, 8, c0, c0, c0, 1\n"
#define COMPUTE(result, code) asm volatile(code : "=&r"(result) : "r"(x), "r"(y) : "cc")

// As fma() does: read the status, and hand back a product of the mantissas that differs from the
// true one. Here it is half of that.
uint64_t halve_product(uint64_t x, uint64_t y) {
  uint64_t status, a, b, result;
  COMPUTE(status, LOAD "mrrc2 p4, 0, %Q0, %R0, c10");
  asm volatile("mrrc p4, 0, %Q0, %R0, c4\n mrrc p4, 0, %Q1, %R1, c5" : "=r"(a), "=r"(b));
  b /= 2;
  const uint64_t lowest = uint64_t(uint32_t(a)) * uint32_t(b);
  const uint64_t middle = (a >> 32) * uint32_t(b) + (b >> 32) * uint32_t(a) + (lowest >> 32);
  x = middle << 32 | uint32_t(lowest);
  y = (a >> 32) * (b >> 32) + (middle >> 32);
  COMPUTE(result, "mcrr p4, 2, %Q1, %R1, c0\n mcrr p4, 3, %Q2, %R2, c0\n mrrc p4, 5, %Q0, %R0, c0");
  return result;
}

void compute(uint64_t x, uint64_t y) {
  struct {
    uint64_t sum, difference, product, quotient, root, from_int, half_product;
    uint32_t order, is_greater, as_float, as_int, as_unsigned, rounded;
  } out;
  COMPUTE(out.sum, LOAD STEPS "mrrc p4, 1, %Q0, %R0, c0");
  COMPUTE(out.difference, LOAD STEPS "mrrc p4, 3, %Q0, %R0, c0");
  COMPUTE(out.product, LOAD "mrrc p4, 0, %Q0, %R0, c4\n" STEPS "mrrc p4, 5, %Q0, %R0, c0");
  COMPUTE(out.quotient, LOAD "mrrc p4, 2, %Q0, %R0, c1\n" STEPS "mrrc p4, 7, %Q0, %R0, c0");
  COMPUTE(out.root, LOAD STEPS "mrrc p4, 9, %Q0, %R0, c0");
  COMPUTE(out.from_int, "mcrr p4, 7, %Q1, %Q1, c0\n" STEPS "mrrc p4, 3, %Q0, %R0, c0");
  COMPUTE(out.order, LOAD "mrc p4, 0, %0, c0, c0, 1");
  COMPUTE(out.is_greater,
          LOAD "mrc p4, 0, apsr_nzcv, c0, c0, 1\n ite hi\n movhi %0, 1\n movls %0, 0");
  COMPUTE(out.as_float, LOAD "mrc p4, 0, %0, c0, c2, 5");
  COMPUTE(out.as_int,
          "mcrr p4, 8, %Q1, %R1, c0\n cdp p4, 8, c0, c0, c0, 2\n mrc p4, 0, %0, c0, c3, 0");
  COMPUTE(out.as_unsigned,
          "mcrr p4, 8, %Q1, %R1, c0\n cdp p4, 8, c0, c0, c0, 2\n mrc p4, 0, %0, c0, c3, 1");
  COMPUTE(out.rounded,
          "mcrr p4, 8, %Q1, %R1, c0\n cdp p4, 8, c0, c0, c0, 3\n mrc p4, 0, %0, c0, c3, 0");
  out.half_product = halve_product(x, y);
  reply(out);
}

void wait(uint32_t milliseconds) {
  for (const uint32_t began = now(); now() - began < milliseconds;) {
  }
}

void obey(const uint8_t *data, uint16_t size) {
  uint32_t word[5] = {};
  if (size) memcpy(word, data + 1, size - 1u < sizeof word ? size - 1u : sizeof word);
  switch (size ? data[0] : 0) {
    case 'C':  // Call one of the table's functions.
      return reply(os::call(word[0], word[1], word[2], word[3], word[4]));
    case 'W':
      memcpy(reinterpret_cast<void *>(word[0]), data + 5, size - 5u);
      return reply(0);
    case 'R':
      return send_message(reinterpret_cast<uint8_t *>(word[0]), uint16_t(word[1]));
    case 'A':
      return reply(&scratch[0]);
    case 'U':
      return reply(updates);
    case 'L': {
      std::function<void(FileInfo &)> each = [](FileInfo &file) {
        debugf("%s %lu %lu\n", file.name.data, file.flags, file.size);
      };
      os::call(list_files, word[0], &each);
      return reply(0);
    }
    case 'D':
      return compute(word[0] | uint64_t(word[1]) << 32, word[2] | uint64_t(word[3]) << 32);
    case 'T':
      return reply(uint32_t(*reinterpret_cast<volatile uint32_t *>(0x400b0028)));
    case 'Z':
      wait(word[0]);
      return reply(now());
    case 'Y':
      wait_in_update = word[0];
      return reply(0);
    case 'J':
      return reply(
          reinterpret_cast<uint32_t (*)(uint32_t)>(word[0] ? word[0] : uint32_t(twice))(21));
    case 'P':
      poke(word[0]);  // the call of poke
      return reply(0);
    case 'S':
      return reply(descend(word[0]));
    case 'H':
      hoard(word[0]);
      return reply(0);
    case 'F':
      return spin();
    case 'G':
      for (;;) send_message(scratch, sizeof scratch);
    case 'V':
      return reply(frames);
    case 'M':
      set_screen_mode(ScreenMode(word[0]));
      return reply(0);
    case 'N':
      chatty = true;
      return reply(0);
    case 'Q':
      on_quit = [] {
        reply("bye");
        disable_multiplayer();
      };
      return reply(0);
    default:
      send_message(data, size);
  }
}

}  // namespace

void init() {
  debugf("hello\n");
  message_received = obey;
  enable_multiplayer();
}

void update(uint32_t time) {
  updates++;
  if (wait_in_update) wait(wait_in_update);
  if (buttons.pressed) {
    const uint32_t report[] = {buttons.pressed, time, blit::random()};
    reply(report);
  }
  if (chatty) send_message(scratch, 400);
}

void render(uint32_t) {
  frames++;
  screen.pen = Pen(0, 0, 255);
  screen.clear();
  screen.pen = Pen(255, buttons.state & A ? 255 : 0, 0);
  screen.rectangle(Rect(0, 0, 8, 4));
}
