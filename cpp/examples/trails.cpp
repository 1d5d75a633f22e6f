// Trails, a lockstep game. Two riders leave walls behind them, and the last one riding wins.
// The D-pad steers, and A spends the boost that the dots refill.
//
// It is written as any single-player game is, with globals, a vector and sounds. The menu and the
// countdown are inside `play`, which is how the two players agree on an arena.
#include <array>
#include <string>
#include <vector>

#include "32blit.hpp"
#include "vgc/match.hpp"

using namespace blit;

namespace {

vgc::Match match("trails", 1);

constexpr int cell = 3, columns = 42, rows = 38, left = 1, top = 13;
constexpr int rounds_to_win = 3, full_boost = 120;
constexpr std::array<const char *, 3> arenas = {"Open", "Pillars", "Rubble"};
const std::array<Pen, 3> pens = {Pen(70, 200, 255), Pen(255, 150, 50), Pen(90, 90, 120)};

enum class Scene { Menu, Countdown, Riding, Crashed };
enum Square : uint8_t { Trail0, Trail1, Wall, Empty };

struct Rider {
  Point at{0, 0}, heading{0, 0}, wanted{0, 0};
  int progress = 0, boost = 0, wins = 0;
  bool ready = false, crashed = false;
};

Scene scene = Scene::Menu;
uint32_t scene_ticks = 0;
size_t arena = 0;
std::array<Rider, 2> riders;
std::array<Square, size_t{columns} * rows> grid;
std::vector<Point> dots;

Square &square(const Point &at) { return grid[size_t(at.y) * columns + size_t(at.x)]; }
bool same(const Point &a, const Point &b) { return a.x == b.x && a.y == b.y; }

void beep(Waveform waveform, uint16_t frequency, uint16_t length_ms) {
  AudioChannel &channel = channels[0];
  channel.waveforms = waveform;
  channel.frequency = frequency;
  channel.attack_ms = 5;
  channel.decay_ms = length_ms;
  channel.sustain = 0;
  channel.volume = 8000;
  channel.trigger_attack();
}

void go_to(Scene next) {
  scene = next;
  scene_ticks = 0;
}

Point random_square(vgc::Tick &tick) {
  // Two statements, because compilers evaluate a call's arguments in different orders.
  const auto x = int32_t(tick.random() % columns);
  const auto y = int32_t(tick.random() % rows);
  return {x, y};
}

void begin_round(vgc::Tick &tick) {
  for (int y = 0; y < rows; y++) {
    for (int x = 0; x < columns; x++) {
      const bool edge = x == 0 || y == 0 || x == columns - 1 || y == rows - 1;
      const bool pillar = arena == 1 && (x + 2) % 9 >= 8 && (y + 2) % 14 >= 11;
      square({x, y}) = edge || pillar ? Wall : Empty;
    }
  }
  for (int i = 0; arena == 2 && i < 25; i++) {
    const Point at = random_square(tick);
    if (at.y >= rows / 2 - 2 && at.y <= rows / 2 + 1) continue;  // Where the riders start.
    square(at) = square({columns - 1 - at.x, rows - 1 - at.y}) = Wall;
  }
  riders[0] = {{4, rows / 2 - 1}, {1, 0}, {1, 0}, 0, full_boost / 2, riders[0].wins};
  riders[1] = {{columns - 5, rows / 2}, {-1, 0}, {-1, 0}, 0, full_boost / 2, riders[1].wins};
  square(riders[0].at) = Trail0;
  square(riders[1].at) = Trail1;
  dots.clear();
  go_to(Scene::Countdown);
}

void choose_arena(vgc::Tick &tick) {
  for (size_t i = 0; i < 2; i++) {
    const uint32_t pressed = tick.buttons[i].pressed;
    if (pressed & (DPAD_LEFT | DPAD_RIGHT)) {
      arena = (arena + (pressed & DPAD_RIGHT ? 1 : arenas.size() - 1)) % arenas.size();
      riders[0].ready = riders[1].ready = false;
    }
    if (pressed & A) riders[i].ready = true;
  }
  if (riders[0].ready && riders[1].ready) begin_round(tick);
}

// Returns whether the rider has moved to another square.
bool ride(Rider &rider, const ButtonState &held) {
  if (held.pressed & DPAD_LEFT && rider.heading.x == 0) rider.wanted = {-1, 0};
  if (held.pressed & DPAD_RIGHT && rider.heading.x == 0) rider.wanted = {1, 0};
  if (held.pressed & DPAD_UP && rider.heading.y == 0) rider.wanted = {0, -1};
  if (held.pressed & DPAD_DOWN && rider.heading.y == 0) rider.wanted = {0, 1};
  const bool boosting = held & A && rider.boost > 0;
  if (boosting) rider.boost--;
  rider.progress += boosting ? 2 : 1;
  if (rider.progress < 10) return false;
  rider.progress -= 10;
  rider.heading = rider.wanted;
  rider.at = {rider.at.x + rider.heading.x, rider.at.y + rider.heading.y};
  return true;
}

void race(vgc::Tick &tick) {
  for (size_t i = 0; i < 2; i++) {
    Rider &rider = riders[i];
    if (!ride(rider, tick.buttons[i])) continue;
    rider.crashed = square(rider.at) != Empty;
    if (!rider.crashed) square(rider.at) = Square(i);
    for (auto dot = dots.begin(); dot != dots.end(); ++dot) {
      if (!same(*dot, rider.at)) continue;
      rider.boost = full_boost;
      dots.erase(dot);
      beep(SQUARE, 1200, 80);
      break;
    }
  }
  if (scene_ticks % 200 == 1) {
    if (const Point at = random_square(tick); square(at) == Empty) dots.push_back(at);
  }
  if (same(riders[0].at, riders[1].at)) riders[0].crashed = riders[1].crashed = true;
  if (!riders[0].crashed && !riders[1].crashed) return;
  for (Rider &rider : riders) rider.wins += rider.crashed ? 0 : 1;
  beep(NOISE, 900, 400);
  go_to(Scene::Crashed);
}

bool has_champion() { return riders[0].wins == rounds_to_win || riders[1].wins == rounds_to_win; }

void show_menu() {
  riders = {};
  go_to(Scene::Menu);
}

void play(vgc::Tick &tick) {
  if (tick.number == 0) {  // The other player may have only just started, so forget everything.
    arena = 0;
    grid.fill(Empty);
    dots.clear();
    show_menu();
  }
  scene_ticks++;
  switch (scene) {
    case Scene::Menu:
      choose_arena(tick);
      break;
    case Scene::Countdown:
      if (scene_ticks % 60 == 1) beep(SQUARE, 440, 100);
      if (scene_ticks == 180) go_to(Scene::Riding);
      break;
    case Scene::Riding:
      race(tick);
      break;
    case Scene::Crashed:
      if (has_champion() && scene_ticks == 300) show_menu();
      if (!has_champion() && scene_ticks == 120) begin_round(tick);
      break;
  }
  tick.check("scene", scene);
  tick.check("dots", dots);
  for (const Rider &rider : riders) {
    tick.check("place", rider.at);
    tick.check("boost", rider.boost);
  }
}

// Drawing differs between the two sides as much as it likes, since it changes nothing.

void say(const std::string &words, int y, const Pen &pen = Pen(255, 255, 255)) {
  const auto lines = screen.wrap_text(words, 128, minimal_font);
  const Size size = screen.measure_text(lines, minimal_font);
  screen.pen = Pen(0, 0, 0);
  screen.rectangle(Rect(62 - size.w / 2, y - 2 - size.h / 2, size.w + 4, size.h + 4));
  screen.pen = pen;
  screen.text(lines, minimal_font, Point(64, y), true, center_center);
}

void draw_square(const Point &at, const Pen &pen) {
  screen.pen = pen;
  screen.rectangle(Rect(left + at.x * cell, top + at.y * cell, cell, cell));
}

void draw_menu(size_t me) {
  say("TRAILS", 24, pens[me]);
  say(std::string("< ") + arenas[arena] + " >", 48);
  say(riders[me].ready ? "You are ready" : "Press A", 88, pens[me]);
  say(riders[1 - me].ready ? "They are ready" : "They are choosing", 102, pens[1 - me]);
}

void draw_race(size_t me) {
  for (int y = 0; y < rows; y++) {
    for (int x = 0; x < columns; x++) {
      if (square({x, y}) != Empty) draw_square({x, y}, pens[square({x, y})]);
    }
  }
  for (const Point &dot : dots) draw_square(dot, Pen(120, 255, 120));
  for (size_t i = 0; i < 2; i++) {
    const Rider &rider = riders[i];
    draw_square(rider.at, rider.crashed ? Pen(255, 40, 40) : Pen(255, 255, 255));
    const int x = i == 0 ? 2 : 80;
    screen.pen = pens[i];
    screen.text((i == me ? "You " : "Them ") + std::to_string(rider.wins), minimal_font,
                Point(x, 1), true, top_left);
    screen.rectangle(Rect(x, 9, rider.boost * 46 / full_boost, 2));
  }
  if (scene == Scene::Countdown) say(std::to_string(3 - scene_ticks / 60), 40, pens[me]);
  if (scene != Scene::Crashed) return;
  if (has_champion()) {
    say(riders[me].crashed ? "They win the match" : "You win the match!", 40);
  } else if (riders[me].crashed) {
    say(riders[1 - me].crashed ? "A draw" : "You crashed", 40);
  } else {
    say("They crashed", 40);
  }
}

}  // namespace

void init() {
  set_screen_mode(ScreenMode::hires);
  match.begin();
}

void update(uint32_t /*time*/) { match.update(buttons, play); }

void render(uint32_t /*time*/) {
  screen.pen = Pen(0, 0, 0);
  screen.clear();
  const auto me = size_t(match.me());
  const vgc::MatchPhase phase = match.phase();
  if (phase == vgc::MatchPhase::Looking || phase == vgc::MatchPhase::Mismatch ||
      phase == vgc::MatchPhase::Left) {
    say("TRAILS", 24);
  } else if (scene == Scene::Menu) {
    draw_menu(me);
  } else {
    draw_race(me);
  }
  if (phase != vgc::MatchPhase::Playing) say(match.status(), 68);
}
