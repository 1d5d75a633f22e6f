// Every member of a Match, and next to no game: its size is the library's.
#include "vgc/match.hpp"

vgc::Match match("smallest", 1);

void play(vgc::Tick &tick) { tick.check("dice", tick.random()); }

void init() { match.begin(); }
void update(uint32_t) { match.update(blit::buttons, play); }
void play_alone() { match.begin_alone(); }
void leave() { match.end(); }
const char *status() { return match.status(); }
