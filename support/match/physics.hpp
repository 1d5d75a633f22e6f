// The rules of the tests' games: two balls, with the float arithmetic that compilers like to fuse.
#pragma once

#include "vgc/math.hpp"
#include "vgc/tick.hpp"

struct World {
  float x[2] = {20, 100}, y[2] = {64, 64}, dx[2] = {}, dy[2] = {}, heading[2] = {};
  uint32_t food = 0;
  long presses = 0;
};

inline void step(World &world, vgc::Tick &tick) {
  for (int i = 0; i < 2; i++) {
    const blit::ButtonState &held = tick.buttons[i];
    if (held.pressed) world.presses--;
    if (held & blit::DPAD_LEFT) world.heading[i] -= 0.07f;
    if (held & blit::DPAD_RIGHT) world.heading[i] += 0.07f;
    const float toward = vgc::atan2(world.y[1 - i] - world.y[i], world.x[1 - i] - world.x[i]);
    const float thrust = held & blit::A ? 0.031f : 0.013f;
    world.dx[i] = world.dx[i] * 0.993f + vgc::cos(world.heading[i] + toward) * thrust;
    world.dy[i] = world.dy[i] * 0.993f + vgc::sin(world.heading[i] + toward) * thrust + 0.004f;
    world.x[i] += world.dx[i] * 0.9f;
    world.y[i] += world.dy[i] * 0.9f;
    if (world.x[i] < 0 || world.x[i] > 128) world.dx[i] = (64 - world.x[i]) * 0.011f;
    if (world.y[i] < 0 || world.y[i] > 128) world.dy[i] = (64 - world.y[i]) * 0.011f;
  }
  if (tick.number % 50 == 0) world.food = tick.random() % 1024;
}

inline void check(const World &world, vgc::Tick &tick) {
  tick.check("x", world.x);
  tick.check("y", world.y);
  tick.check("food", world.food);
  tick.check("presses", world.presses);
}
