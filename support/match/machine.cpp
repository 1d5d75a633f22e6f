// A game and the SDK under it, with no clock or pipe of their own: rig.py supplies both.
//
// As a shared library it is driven through `command`. With -DSCRIPTED it is a program that reads
// the same commands from its input, so that it can run under the sanitizers.
#include <cstdio>
#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "physics.hpp"
#include "vgc/match.hpp"
#include "vgc/rollback.hpp"

// These three are in the order of their namesakes in rig.py.
enum Command {
  NewMatch,
  NewRollback,
  Destroy,
  Begin,
  BeginAlone,
  BeginSelfTest,
  End,
  Quit,
  Update,
  Deliver,
  SetConnected,
  SetFault,
  Seed,
  TakeMessages,
  HookMessages,
  HookQuit,
  Phase,
  Me,
  ReportStatus,
  ShownTick,
};
enum Event { Sent, Ran, Enabled, Disabled, OwnMessage, HookedMessage, HookedQuit, Status };
enum Fault { None, Nudge, ExtraCheck, ManyNames, ChangingNames, OutsideState, EndInPlay };

using Listener = void (*)(int event, const void *data, int size);

namespace {

struct State {
  World world;
  uint32_t ticks = 0;
};

Listener listener = [](int, const void *, int) {};
std::unique_ptr<vgc::Match> lockstep;
std::unique_ptr<vgc::Rollback<State>> rollback;
vgc::lockstep::Session *session = nullptr;
State global_state;
blit::ButtonState held{};
uint32_t clock_ms = 0, entropy = 0, fault = None, fault_tick = 0;
bool connected = false;
void (*handler)(const uint8_t *, uint16_t) = nullptr;
void (*replaced_handler)(const uint8_t *, uint16_t) = nullptr;
void (*replaced_quit)() = nullptr;

void play(State &state, vgc::Tick &tick) {
  const bool due = tick.number == fault_tick;
  step(state.world, tick);
  state.ticks = tick.number + 1;
  if (fault == Nudge && due) state.world.y[1] *= 1.0000001f;
  static uint32_t outside = 0;
  if (fault == OutsideState && due) state.world.food += ++outside;
  if (fault == ExtraCheck && due) tick.check("a name of much more than nineteen letters", 1);
  check(state.world, tick);
  for (uint32_t i = 0; fault == ManyNames && i < 100; i++) {
    tick.check(("value " + std::to_string(i)).c_str(), due && i == 99);
  }
  if (fault == ChangingNames) {
    tick.check(("level " + std::to_string(tick.number / 10)).c_str(), due);
  }
  uint32_t x_bits;
  std::memcpy(&x_bits, &state.world.x[0], sizeof x_bits);
  const blit::ButtonState *both = tick.buttons;
  const uint32_t report[] = {tick.number,   tick.confirmed,  tick.time,       tick.random(),
                             x_bits,        both[0].state,   both[0].pressed, both[0].released,
                             both[1].state, both[1].pressed, both[1].released};
  listener(Ran, report, sizeof report);
  if (fault == EndInPlay && due && tick.confirmed) session->end();
}

void update_with(uint32_t buttons) {
  held = {buttons, buttons & ~held.state, held.state & ~buttons};
  if (rollback) rollback->update(held, play);
  if (!lockstep) return;
  lockstep->update(held, [](vgc::Tick &tick) {
    if (tick.number == 0) global_state = {};
    play(global_state, tick);
  });
}

}  // namespace

namespace blit {

void (*&message_received)(const uint8_t *, uint16_t) = handler;
void (*on_quit)() = nullptr;

uint32_t now() { return clock_ms; }
uint32_t random() { return entropy = entropy * 1664525u + 1013904223u; }
bool is_multiplayer_connected() { return connected; }
void enable_multiplayer() { listener(Enabled, "", 0); }
void disable_multiplayer() { listener(Disabled, "", 0); }
void send_message(const uint8_t *data, uint16_t size) { listener(Sent, data, size); }

}  // namespace blit

extern "C" __attribute__((visibility("default"))) void listen_with(Listener given) {
  listener = given;
}

extern "C" __attribute__((visibility("default"))) uint32_t command(uint32_t which, uint32_t now,
                                                                   uint32_t number,
                                                                   const char *data,
                                                                   uint32_t size) {
  clock_ms = now;
  switch (which) {
    case NewMatch:
      session =
          (lockstep = std::make_unique<vgc::Match>(std::string(data, size).c_str(), number)).get();
      break;
    case NewRollback:
      session = (rollback = std::make_unique<vgc::Rollback<State>>(std::string(data, size).c_str(),
                                                                   number))
                    .get();
      break;
    case Destroy:
      lockstep.reset(), rollback.reset();
      break;
    case Begin:
      session->begin();
      break;
    case BeginAlone:
      session->begin_alone();
      break;
    case BeginSelfTest:
      rollback->begin_self_test();
      break;
    case End:
      session->end();
      break;
    case Quit:
      blit::on_quit();
      break;
    case Update:
      update_with(number);
      break;
    case Deliver:
      if (handler) handler(reinterpret_cast<const uint8_t *>(data), uint16_t(size));
      break;
    case SetConnected:
      connected = number;
      break;
    case SetFault:
      fault = number & 0xFF, fault_tick = number >> 8;
      break;
    case Seed:
      entropy = number;
      break;
    case TakeMessages:
      session->on_message = [](const uint8_t *bytes, uint16_t count) {
        listener(OwnMessage, bytes, count);
      };
      break;
    case HookMessages:
      replaced_handler = handler;
      handler = [](const uint8_t *bytes, uint16_t count) {
        listener(HookedMessage, bytes, count);
        if (replaced_handler) replaced_handler(bytes, count);
      };
      break;
    case HookQuit:
      replaced_quit = blit::on_quit;
      blit::on_quit = [] {
        listener(HookedQuit, "", 0);
        if (replaced_quit) replaced_quit();
      };
      break;
    case Phase:
      return uint32_t(session->phase());
    case Me:
      return uint32_t(session->me());
    case ReportStatus:
      listener(Status, session->status(), int(std::strlen(session->status())));
      break;
    default:
      return rollback ? rollback->state().ticks : global_state.ticks;
  }
  return 0;
}

#ifdef SCRIPTED
int main() {
  static uint32_t ticks = 0;
  listener = [](int event, const void *, int size) {
    ticks += event == Ran;
    if (event == Sent && size > 512) __builtin_trap();
  };
  for (uint32_t head[4]; std::fread(head, sizeof head, 1, stdin) == 1;) {
    std::vector<char> data(head[3]);  // Of the exact size, so that a read past its end is seen.
    if (head[3] > 0 && std::fread(data.data(), head[3], 1, stdin) != 1) return 1;
    command(head[0], head[1], head[2], head[3] > 0 ? data.data() : "", head[3]);
  }
  std::printf("%u\n", ticks);
}
#endif
