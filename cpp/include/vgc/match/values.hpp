// Hashes a checked value by what it means, never by its bytes, which differ between machines.
#pragma once

#include <cstdint>
#include <cstring>
#include <iterator>
#include <type_traits>
#include <utility>

#include "protocol.hpp"

namespace vgc::lockstep {

template <class T, class = void>
inline constexpr bool is_range = false;
template <class T>
inline constexpr bool is_range<T, std::void_t<decltype(std::begin(std::declval<const T &>()))>> =
    true;

template <class T, class = void>
inline constexpr bool is_unordered = false;
template <class T>
inline constexpr bool is_unordered<T, std::void_t<typename T::hasher>> = true;

template <class T>
inline constexpr bool is_pair = false;
template <class First, class Second>
inline constexpr bool is_pair<std::pair<First, Second>> = true;

inline uint32_t hash_integer(uint32_t hash, uint64_t value) {
  return hash_word(hash_word(hash, uint32_t(value)), uint32_t(value >> 32U));
}

/// ARM and x86 give a NaN different signs, so all NaNs count as one value. So do the two zeros.
template <class Bits, class Float>
uint32_t hash_float(uint32_t hash, Float value, Bits infinity) {
  Bits bits = 0;
  std::memcpy(&bits, &value, sizeof bits);
  const Bits magnitude = bits & (~Bits{0} >> 1U);
  if (magnitude > infinity) return hash_integer(hash, infinity + 1);
  return hash_integer(hash, magnitude == 0 ? 0 : bits);
}

template <class T>
uint32_t hash_value(uint32_t hash, const T &value);

template <class... T>
uint32_t hash_values(uint32_t hash, const T &...values) {
  ((hash = hash_value(hash, values)), ...);
  return hash;
}

template <class Range>
uint32_t hash_range(uint32_t hash, const Range &range) {
  static_assert(!is_unordered<Range>,
                "tick.check: an unordered container has another order in each C++ library. "
                "Use std::map, std::set or std::vector.");
  // Naming the type turns the proxies of a std::vector<bool> into bools.
  using Item = typename std::iterator_traits<decltype(std::begin(range))>::value_type;
  uint32_t count = 0;
  for (auto item = std::begin(range); item != std::end(range); ++item, ++count) {
    hash = hash_value<Item>(hash, *item);
  }
  return hash_word(hash, count);
}

template <class T>
uint32_t hash_value(uint32_t hash, const T &value) {
  if constexpr (std::is_same_v<T, char>) {  // Unsigned on the console, and signed on a desktop.
    return hash_integer(hash, static_cast<uint8_t>(value));
  } else if constexpr (std::is_integral_v<T>) {
    return hash_integer(hash, static_cast<uint64_t>(value));
  } else if constexpr (std::is_enum_v<T>) {
    return hash_value(hash, static_cast<std::underlying_type_t<T>>(value));
  } else if constexpr (std::is_same_v<T, float>) {
    return hash_float(hash, value, uint32_t{0xFF} << 23U);
  } else if constexpr (std::is_floating_point_v<T>) {
    static_assert(std::is_same_v<T, decltype(0.0)>,
                  "tick.check: this type has another precision on each machine. Use float.");
    return hash_float(hash, value, uint64_t{0x7FF} << 52U);
  } else if constexpr (std::is_same_v<T, blit::Point> || std::is_same_v<T, blit::Vec2>) {
    return hash_values(hash, value.x, value.y);
  } else if constexpr (std::is_same_v<T, blit::Vec3>) {
    return hash_values(hash, value.x, value.y, value.z);
  } else if constexpr (std::is_same_v<T, blit::Size>) {
    return hash_values(hash, value.w, value.h);
  } else if constexpr (std::is_same_v<T, blit::Rect>) {
    return hash_values(hash, value.x, value.y, value.w, value.h);
  } else if constexpr (std::is_same_v<T, blit::ButtonState>) {
    return hash_values(hash, value.state, value.pressed, value.released);
  } else if constexpr (is_pair<T>) {
    return hash_values(hash, value.first, value.second);
  } else if constexpr (is_range<T>) {
    return hash_range(hash, value);
  } else {
    static_assert(!std::is_pointer_v<T>,
                  "tick.check: a pointer is another address on each machine. "
                  "Check what it points to, or an index.");
    static_assert(std::is_pointer_v<T>,
                  "tick.check: a struct's padding and layout differ between machines. "
                  "Check its members one by one; they can share a name.");
    return hash;
  }
}

}  // namespace vgc::lockstep
