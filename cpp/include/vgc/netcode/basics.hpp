// Arithmetic and a ring buffer, which the other headers share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace vgc::detail {

template <class T>
constexpr T least(T a, T b) {
  return b < a ? b : a;
}

template <class T>
constexpr T clamped(T value, T low, T high) {
  return value < low ? low : least(value, high);
}

/// How far one counter is past another, across wrap-around. Negative if it is behind.
constexpr int ahead16(uint16_t number, uint16_t of) { return int16_t(uint16_t(number - of)); }
constexpr int32_t ahead32(uint32_t number, uint32_t of) { return int32_t(number - of); }

/// An unsigned integer that can hold a T's bits.
template <class T>
using Word = std::conditional_t<(sizeof(T) > 4), uint64_t, uint32_t>;

template <class W>
W load(const uint8_t *data, size_t size) {
  W word = 0;
  while (size--) word = word << 8 | data[size];
  return word;
}

template <class W>
void store(uint8_t *data, size_t size, W word) {
  for (; size--; word >>= 8) *data++ = uint8_t(word);
}

template <class T, size_t N>
class Ring {
 public:
  size_t size() const { return size_; }
  bool full() const { return size_ == N; }
  T &operator[](size_t index) { return items_[(first_ + index) % N]; }
  T &back() { return (*this)[size_ - 1]; }

  /// A place for a new last item. If there is no room, the first item goes.
  T &push() {
    if (full()) pop();
    return (*this)[size_++];
  }

  void pop() { first_ = (first_ + 1) % N, size_--; }
  void clear() { size_ = 0; }
  void keep_first(size_t count) { size_ = count; }

 private:
  size_t first_ = 0, size_ = 0;
  T items_[N]{};
};

}  // namespace vgc::detail
