// sin, cos and atan2 with the same bits on every machine. Those of the C libraries differ.
//
// They work in integers, so no compiler option changes them, and are within two units in the last
// place. +, -, *, /, sqrt, floor and fmod need no replacement: IEEE 754 fixes their results.
#pragma once

#include <cstdint>
#include <cstring>

namespace vgc {
namespace fixed {

// A "Qn" number is an integer that stands for itself divided by 2 to the power n.
inline constexpr uint32_t one = 1U << 31U;            // Q31
inline constexpr uint32_t half_pi_q31 = 0xC90FDAA2U;  // Q31
inline constexpr uint64_t pi_q40 = 0x3243F6A8886U;    // Q40
inline constexpr uint32_t sign_bit = 1U << 31U;       // Of a float, as are the next three.
inline constexpr uint32_t infinity = 0xFFU << 23U;
inline constexpr uint32_t not_a_number = 0x1FFU << 22U;
inline constexpr uint32_t tiny = (127U - 12U) << 23U;  // Below 2^-12, sin x and atan x round to x.

inline uint32_t bits_of(float value) {
  uint32_t bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

inline float float_of(uint32_t bits) {
  float value = 0;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

inline uint32_t mantissa_of(uint32_t bits) { return (bits & 0x7FFFFFU) | 0x800000U; }

/// Multiplies by a Q31 factor.
inline uint64_t scale(uint64_t value, uint32_t factor) {
  return (value >> 31U) * factor + ((value & (one - 1)) * factor >> 31U);
}

/// The float nearest to a Q`point` number, with this sign bit.
inline float to_float(uint64_t value, uint32_t point, uint32_t sign) {
  if (value == 0) return float_of(sign);
  uint32_t exponent = 127 + 63 - point;
  for (; value >> 56U == 0; value <<= 8U) exponent -= 8;
  for (; value >> 63U == 0; value <<= 1U) exponent--;
  const auto mantissa = static_cast<uint32_t>(((value >> 39U) + 1) >> 1U);
  return float_of(sign | (((exponent - 1) << 23U) + mantissa));  // A carry raises the exponent.
}

/// The fraction of a turn, in Q64, of a finite angle that is not tiny. Multiplying by only the bits
/// of 1 / 2 pi that affect the fraction keeps it exact for an angle of any size.
inline uint64_t turns_of(uint32_t magnitude) {
  static constexpr uint32_t inverse_two_pi[] = {
      0, 0, 0x28BE60DB, 0x9391054A, 0x7F09D5F4, 0x7D4D3770, 0x36D8A566, 0x4F10E410, 0x7F9458EA};
  const uint32_t first_bit = (magnitude >> 23U) - (150 - 64);
  const auto word = [first_bit](uint32_t index) -> uint64_t {
    const uint32_t *pair = &inverse_two_pi[first_bit / 32 + index];
    return static_cast<uint32_t>((uint64_t{pair[0]} << 32U | pair[1]) >> (32 - first_bit % 32));
  };
  const uint64_t mantissa = mantissa_of(magnitude);
  return (mantissa * word(0) << 32U) + mantissa * word(1) + (mantissa * word(2) >> 32U);
}

/// The sine of a Q64 fraction of a turn, by the Taylor series around the nearest quarter.
inline float sine_of_turns(uint64_t turns, uint32_t sign) {
  const uint64_t quarter = (turns + (uint64_t{1} << 61U)) >> 62U;
  const uint64_t offset = turns - (quarter << 62U);
  const bool before = offset >> 63U != 0;
  const uint64_t angle = scale(before ? 0 - offset : offset, half_pi_q31);  // Q62, in radians.
  const auto square = static_cast<uint32_t>(scale(angle >> 31U, uint32_t(angle >> 31U)));
  const bool is_cosine = quarter % 2 == 1;
  uint32_t series = one;
  for (uint32_t n = is_cosine ? 12 : 11; n > 1; n -= 2) {
    series = one - static_cast<uint32_t>(scale(square, series)) / (n * (n - 1));
  }
  if ((quarter >= 2) != (before && !is_cosine)) sign ^= sign_bit;
  return is_cosine ? to_float(series, 31, sign) : to_float(scale(angle, series), 62, sign);
}

/// The arctangent of a number from 0 to 1, both in Q40.
inline uint64_t arctangent(uint64_t ratio) {
  // Past tan(pi / 8) the series is slow, so that half is measured back from pi / 4.
  constexpr uint64_t unit = uint64_t{1} << 40U;
  const bool from_diagonal = ratio > unit / 1000 * 414;
  if (from_diagonal) ratio = ((unit - ratio) << 23U) / ((unit + ratio) >> 8U) << 9U;
  const auto square = static_cast<uint32_t>(scale(ratio >> 9U, uint32_t(ratio >> 9U)));
  uint32_t series = 0;
  for (uint32_t term = 11; term-- > 0;) {
    series = one / (2 * term + 1) - static_cast<uint32_t>(scale(square, series));
  }
  const uint64_t angle = scale(ratio, series);
  return from_diagonal ? pi_q40 / 4 - angle : angle;
}

}  // namespace fixed

/// The sine of an angle in radians.
inline float sin(float angle) {
  const uint32_t bits = fixed::bits_of(angle);
  const uint32_t magnitude = bits & ~fixed::sign_bit;
  if (magnitude >= fixed::infinity) return fixed::float_of(fixed::not_a_number);
  if (magnitude < fixed::tiny) return angle;
  return fixed::sine_of_turns(fixed::turns_of(magnitude), bits & fixed::sign_bit);
}

/// The cosine of an angle in radians.
inline float cos(float angle) {
  const uint32_t magnitude = fixed::bits_of(angle) & ~fixed::sign_bit;
  if (magnitude >= fixed::infinity) return fixed::float_of(fixed::not_a_number);
  if (magnitude < fixed::tiny) return 1;
  return fixed::sine_of_turns(fixed::turns_of(magnitude) + (uint64_t{1} << 62U), 0);
}

/// The angle of the point (x, y), from -pi to pi. Zeros and infinities are as in `std::atan2`.
inline float atan2(float y, float x) {
  using fixed::bits_of, fixed::float_of, fixed::sign_bit;
  const uint32_t up = bits_of(y) & ~sign_bit;
  const uint32_t across = bits_of(x) & ~sign_bit;
  if (up > fixed::infinity || across > fixed::infinity) return float_of(fixed::not_a_number);
  const bool steep = up > across;
  const bool leftward = (bits_of(x) & sign_bit) != 0;
  const uint32_t sign = bits_of(y) & sign_bit;

  uint32_t ratio = bits_of(up == 0 ? 0.0F : 1.0F);  // Dividing would give NaN for two zeros.
  if (up != across) ratio = bits_of(float_of(steep ? across : up) / float_of(steep ? up : across));
  if (ratio < fixed::tiny && !steep && !leftward) return float_of(sign | ratio);

  const uint32_t halvings = 127 - (ratio >> 23U);
  const uint64_t at_full_size = uint64_t{fixed::mantissa_of(ratio)} << 17U;
  uint64_t angle = fixed::arctangent(halvings > 40 ? 0 : at_full_size >> halvings);
  if (steep) angle = fixed::pi_q40 / 2 - angle;
  if (leftward) angle = fixed::pi_q40 - angle;
  return fixed::to_float(angle, 40, sign);
}

}  // namespace vgc
