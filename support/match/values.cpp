// Prints what must be the same on every machine and under every option: hashes of checked values,
// and a hash of vgc/math.hpp's results. Then the largest error of each function.
#include <array>
#include <cmath>
#include <cstdio>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "vgc/math.hpp"
#include "vgc/tick.hpp"

namespace {

enum Plain { Zero, One, Two };
enum class Small : int8_t { Minus = -2 };

template <class... T>
void print(const char *name, const T &...values) {
  std::printf("%s", name);
  (std::printf(" %08x", unsigned(vgc::lockstep::hash_value(1, values))), ...);
  std::printf("\n");
}

double units_in_last_place(float got, double exact) {
  if (std::isnan(exact) || std::isnan(got)) return std::isnan(exact) == std::isnan(got) ? 0 : 1e9;
  if (std::signbit(exact) != std::signbit(got)) return 1e9;
  const float size = std::fabs(float(exact));
  return std::fabs(double(got) - exact) / double(std::nextafter(size, INFINITY) - size);
}

void sweep() {
  uint32_t dice = 1, hash = 0;
  double worst[3] = {};
  const auto measure = [&](float y, float x) {
    const float got[] = {vgc::sin(y), vgc::cos(y), vgc::atan2(y, x)};
    const double exact[] = {std::sin(double(y)), std::cos(double(y)),
                            std::atan2(double(y), double(x))};
    hash = vgc::lockstep::hash_value(hash, got);
    for (int i = 0; i < 3; i++)
      worst[i] = std::fmax(worst[i], units_in_last_place(got[i], exact[i]));
  };
  const auto any = [&] { return vgc::fixed::float_of(dice = vgc::lockstep::hash_word(dice, 7)); };
  const float special[] = {0.0f,      -0.0f, 1,      -1,      INFINITY,
                           -INFINITY, NAN,   1e-45f, 3.4e38f, 3.14159265f};
  for (const float y : special) {
    for (const float x : special) measure(y, x);
  }
  for (int i = -100000; i < 100000; i++) {
    const float y = any();
    measure(y, any());
    measure(float(i) / 4096, float(i % 977) / 32);
    measure(float(i) * 1.57079633f, float(i));  // Where the result is nearly zero.
  }
  std::printf("math %08x\nerrors %.2f %.2f %.2f\n", unsigned(hash), worst[0], worst[1], worst[2]);
}

}  // namespace

int main() {
  const int plain[] = {1, 0};
  const float nan = std::numeric_limits<float>::quiet_NaN();
  print("same", -2, -2L, -2LL, int8_t(-2), int16_t(-2), Small::Minus);
  print("same", 2, 2UL, size_t(2), Two, char(2));
  print("same", 200, char(200));
  print("same", nan, -nan);
  print("same", 0.0f, -0.0f);
  print("same", plain, std::array<long, 2>{1, 0}, std::vector<bool>{true, false},
        std::string("\1", 2));
  print("same", blit::Point(3, 4), blit::Size{3, 4}, std::pair<char, long>(3, 4));
  print("different", 0, 1, 1LL << 32, -1, 1.0f, 1.0000001f, 1.0, blit::Point(1, 2),
        blit::Point(2, 1), blit::Rect(1, 2, 3, 4), blit::Rect(1, 2, 3, 5), blit::Vec2(1, 2),
        blit::Vec3{1, 2, 3}, blit::Vec3{1, 2, 4}, blit::ButtonState{1, 1, 0},
        std::map<int, int>{{1, 2}}, std::vector<std::vector<int>>{{1}, {}},
        std::vector<std::vector<int>>{{}, {1}});
  sweep();
}
