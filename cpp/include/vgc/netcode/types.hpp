// What a game's structs are made of.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

namespace vgc {

static_assert(std::numeric_limits<float>::is_iec559 && sizeof(float) == 4 && sizeof(bool) == 1);

/// Python's `Annotated[list[T], Max(N)]`. The first `count` items are in use.
template <class T, size_t N>
struct List {
  std::conditional_t<(N > 255), uint16_t, uint8_t> count = 0;
  T items[N]{};

  size_t size() const { return count; }
  T &operator[](size_t index) { return items[index]; }
  const T &operator[](size_t index) const { return items[index]; }
  T *begin() { return items; }
  T *end() { return items + count; }
  const T *begin() const { return items; }
  const T *end() const { return items + count; }

  /// Appends an item. False if there is no room.
  bool push_back(const T &item) {
    if (count >= N) return false;
    items[count++] = item;
    return true;
  }
};

/// Python's `Annotated[str, Size(N)]`: up to N bytes of UTF-8, and a zero.
template <size_t N>
struct Text {
  char chars[N + 1]{};

  const char *c_str() const { return chars; }
  bool operator==(const Text &other) const { return std::strcmp(chars, other.chars) == 0; }
};

/// A game's commands, or its events. A type's place here is its number on the wire.
template <class... T>
struct Types {};

/// For `static_assert`: whether these members have these types.
template <class... Expected, class Struct, class... Actual>
constexpr bool fields_are(Actual Struct::*...) {
  return std::is_same_v<Types<Expected...>, Types<Actual...>>;
}

}  // namespace vgc
