// physics.hpp as a game that plays by itself, for a desktop build or a .blit.
#include "physics.hpp"
#include "vgc/match.hpp"

#ifndef NUDGE_AT
#define NUDGE_AT UINT32_MAX  // The tick in which this build goes wrong.
#endif
#ifndef REMATCH_AT
#define REMATCH_AT UINT32_MAX  // The tick in which it begins a new match.
#endif

namespace {

vgc::Match match("balls", 1);
World world;
blit::ButtonState held;

void play(vgc::Tick &tick) {
  if (tick.number == 0) world = {};
  step(world, tick);
  if (tick.number == NUDGE_AT) world.food++;
  check(world, tick);
  if (tick.number == REMATCH_AT) match.begin();
}

}  // namespace

void init() { match.begin(); }

void update(uint32_t) {
  if (blit::random() / 256 % 12 == 0) held.state = blit::random() / 256 % 256;
  match.update(held, play);
}

void render(uint32_t) {}
