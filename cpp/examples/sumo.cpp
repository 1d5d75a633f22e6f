// Sumo, a rollback game. Push the other ball out of a ring that shrinks. The D-pad rolls, and A
// dashes.
//
// All that `play` changes is in State, and it makes sounds only in confirmed ticks.
#include <array>
#include <cmath>
#include <string>

#include "32blit.hpp"
#include "vgc/math.hpp"
#include "vgc/rollback.hpp"

using namespace blit;

namespace {

constexpr float ball_radius = 6, full_ring = 54, smallest_ring = 16, half_turn = 3.14159265F;
constexpr int rounds_to_win = 3, dash_rest = 90;

enum class Scene { Countdown, Pushing, Out };

struct Ball {
  Vec2 at{0, 0}, speed{0, 0};  // From the ring's centre, in pixels and ticks.
  float facing = 0;
  int rest = 0, wins = 0;
  bool out = false;
};

struct State {
  Scene scene = Scene::Countdown;
  int scene_ticks = 0;
  float ring = full_ring;
  std::array<Ball, 2> balls;
};

vgc::Rollback<State> match("sumo", 1);

// IEEE 754 fixes the result of a square root, so the C library's is safe.
float length(const Vec2 &v) { return std::sqrt(v.x * v.x + v.y * v.y); }
Vec2 toward(float angle, float size) {
  return Vec2(vgc::cos(angle) * size, vgc::sin(angle) * size);
}

void add(Vec2 &to, const Vec2 &v, float times = 1) {
  to.x += v.x * times;
  to.y += v.y * times;
}

void beep(const vgc::Tick &tick, Waveform waveform, uint16_t frequency, uint16_t length_ms) {
  if (!tick.confirmed) return;  // Any other tick may run again, or turn out not to have happened.
  AudioChannel &channel = channels[0];
  channel.waveforms = waveform;
  channel.frequency = frequency;
  channel.attack_ms = 5;
  channel.decay_ms = length_ms;
  channel.sustain = 0;
  channel.volume = 8000;
  channel.trigger_attack();
}

void go_to(State &state, Scene next) {
  state.scene = next;
  state.scene_ticks = 0;
}

bool has_champion(const State &state) {
  return state.balls[0].wins == rounds_to_win || state.balls[1].wins == rounds_to_win;
}

void begin_round(State &state, vgc::Tick &tick) {
  const bool new_match = has_champion(state);
  float angle = float(tick.random() % 360) * (half_turn / 180);
  for (Ball &ball : state.balls) {
    ball = {toward(angle, 28), Vec2(0, 0), angle + half_turn, 0, new_match ? 0 : ball.wins};
    angle += half_turn;
  }
  state.ring = full_ring;
  go_to(state, Scene::Countdown);
}

void roll(Ball &ball, const ButtonState &held, const vgc::Tick &tick) {
  const int x = (held & DPAD_RIGHT ? 1 : 0) - (held & DPAD_LEFT ? 1 : 0);
  const int y = (held & DPAD_DOWN ? 1 : 0) - (held & DPAD_UP ? 1 : 0);
  if (x != 0 || y != 0) {
    ball.facing = vgc::atan2(float(y), float(x));
    add(ball.speed, toward(ball.facing, 0.012F));
  }
  if (ball.rest > 0) ball.rest--;
  if (held.pressed & A && ball.rest == 0) {
    add(ball.speed, toward(ball.facing, 0.8F));
    ball.rest = dash_rest;
    beep(tick, NOISE, 3000, 90);
  }
  add(ball.speed, ball.speed, -0.02F);
  add(ball.at, ball.speed);
}

void bounce(Ball &a, Ball &b, const vgc::Tick &tick) {
  const Vec2 gap(b.at.x - a.at.x, b.at.y - a.at.y);
  const float overlap = 2 * ball_radius - length(gap);
  if (overlap <= 0) return;
  const Vec2 normal = toward(vgc::atan2(gap.y, gap.x), 1);
  add(a.at, normal, -overlap / 2);
  add(b.at, normal, overlap / 2);
  const float closing = (a.speed.x - b.speed.x) * normal.x + (a.speed.y - b.speed.y) * normal.y;
  if (closing <= 0) return;
  add(a.speed, normal, -closing * 1.1F);  // More than a real bounce, for the fun of it.
  add(b.speed, normal, closing * 1.1F);
  if (closing > 0.2F) beep(tick, SQUARE, 220, 70);
}

void push(State &state, vgc::Tick &tick) {
  auto &balls = state.balls;
  roll(balls[0], tick.buttons[0], tick);
  roll(balls[1], tick.buttons[1], tick);
  bounce(balls[0], balls[1], tick);
  if (state.ring > smallest_ring) state.ring -= 0.015F;
  for (Ball &ball : balls) ball.out = length(ball.at) > state.ring;
  if (!balls[0].out && !balls[1].out) return;
  for (Ball &ball : balls) ball.wins += ball.out ? 0 : 1;
  beep(tick, SQUARE, 110, 400);
  go_to(state, Scene::Out);
}

void play(State &state, vgc::Tick &tick) {
  if (tick.number == 0) begin_round(state, tick);
  state.scene_ticks++;
  switch (state.scene) {
    case Scene::Countdown:
      if (state.scene_ticks % 60 == 1) beep(tick, SQUARE, 440, 100);
      if (state.scene_ticks == 180) go_to(state, Scene::Pushing);
      break;
    case Scene::Pushing:
      push(state, tick);
      break;
    case Scene::Out:
      if (state.scene_ticks == (has_champion(state) ? 300 : 120)) begin_round(state, tick);
      break;
  }
  tick.check("scene", state.scene);
  for (const Ball &ball : state.balls) {
    tick.check("place", ball.at);
    tick.check("speed", ball.speed);
  }
}

const std::array<Pen, 2> pens = {Pen(70, 200, 255), Pen(255, 150, 50)};

void say(const std::string &words, int y, const Pen &pen = Pen(255, 255, 255)) {
  const auto lines = screen.wrap_text(words, 128, minimal_font);
  const Size size = screen.measure_text(lines, minimal_font);
  screen.pen = Pen(0, 0, 0);
  screen.rectangle(Rect(62 - size.w / 2, y - 2 - size.h / 2, size.w + 4, size.h + 4));
  screen.pen = pen;
  screen.text(lines, minimal_font, Point(64, y), true, center_center);
}

void disc(Vec2 at, float radius, const Pen &pen) {
  screen.pen = pen;
  screen.circle(Point(int32_t(at.x + 64.5F), int32_t(at.y + 70.5F)), int32_t(radius));
}

void draw(const State &state, size_t me) {
  disc(Vec2(0, 0), state.ring + 1, Pen(230, 220, 180));
  disc(Vec2(0, 0), state.ring - 1, Pen(70, 55, 40));
  for (size_t i = 0; i < 2; i++) {
    const Ball &ball = state.balls[i];
    disc(ball.at, ball.out ? ball_radius / 2 : ball_radius, pens[i]);
    Vec2 eye = ball.at;
    add(eye, toward(ball.facing, 3));
    if (!ball.out) disc(eye, 2, ball.rest == 0 ? Pen(255, 255, 255) : Pen(0, 0, 0));
    screen.pen = pens[i];
    screen.text((i == me ? "You " : "Them ") + std::to_string(ball.wins), minimal_font,
                Point(i == 0 ? 2 : 126, 2), true, i == 0 ? top_left : top_right);
  }
  if (state.scene == Scene::Countdown) {
    screen.pen = pens[me];
    screen.text(std::to_string(3 - state.scene_ticks / 60), minimal_font, Point(64, 70), true,
                center_center);
  }
  // The wait keeps a result that is only a guess off the screen.
  if (state.scene != Scene::Out || state.scene_ticks < 25) return;
  const bool lost = state.balls[me].out;
  if (has_champion(state)) {
    say(lost ? "They win the match" : "You win the match!", 40);
  } else if (lost) {
    say(state.balls[1 - me].out ? "A draw" : "You are out", 40);
  } else {
    say("They are out", 40);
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
  const vgc::MatchPhase phase = match.phase();
  if (phase == vgc::MatchPhase::Looking || phase == vgc::MatchPhase::Mismatch) {
    say("SUMO", 24);
  } else {
    draw(match.state(), size_t(match.me()));
  }
  if (phase != vgc::MatchPhase::Playing) say(match.status(), 68);
}
