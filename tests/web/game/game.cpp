// The smallest match: each player's D-pad moves a dot. The page can read what it has played.
#include <emscripten.h>

#include "32blit.hpp"
#include "vgc/match.hpp"

namespace {

vgc::Match match("dots", 1);
int32_t places[2];
uint32_t ticks = 0;

void play(vgc::Tick &tick) {
  for (int player = 0; player < 2; player++) {
    if (tick.number == 0) places[player] = 0;
    if (tick.buttons[player].pressed & blit::DPAD_RIGHT) places[player]++;
    if (tick.buttons[player].pressed & blit::A) places[player] += 10;
  }
  tick.check("places", places);
  ticks = tick.number;
}

}  // namespace

void init() { match.begin(); }

void update(uint32_t) { match.update(blit::buttons, play); }

void render(uint32_t) {
  const bool playing = match.phase() == vgc::MatchPhase::Playing;
  EM_ASM((window.shown = {playing : !!$0, tick : $1, mine : $2, theirs : $3}), playing, ticks,
         places[match.me()], places[1 - match.me()]);
}
