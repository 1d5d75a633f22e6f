// Structs to bytes and back.
//
// A game's header has one `transfer(io, value)` for each struct. It lists the fields with their
// offsets, and serves for both directions. Both refuse what Python would: a NaN, an infinity, an
// unknown enum value, a number outside its Range, and a list over its Max.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "basics.hpp"
#include "types.hpp"

namespace vgc {

namespace detail {

constexpr bool is_finite(uint32_t float_bits) { return (float_bits >> 23 & 0xFF) != 0xFF; }

/// The value of a field of `width` bits that was declared as a `Wire`.
template <class Wire>
constexpr Wire from_bits(uint64_t bits, size_t width) {
  const uint64_t sign = uint64_t(std::is_signed_v<Wire>) << (width - 1);
  return Wire((bits ^ sign) - sign);
}

/// What `Reader` and `Writer` share: a place in some bytes, and whether all is valid so far.
template <class Io, class Byte>
class Transfer {
 public:
  Transfer(Byte *data, bool &valid) : data_(data), valid_(valid) {}

  void require(bool condition) const { valid_ &= condition; }

  template <class T>
  void range(T value, std::common_type_t<T> low, std::common_type_t<T> high) const {
    require(low <= value && value <= high);
  }

  template <class Struct>
  void nested(size_t offset, Struct &value) const {
    transfer(Io(data_ + offset, valid_), value);
  }

 protected:
  Byte *data_;
  bool &valid_;
};

}  // namespace detail

class Reader : public detail::Transfer<Reader, const uint8_t> {
 public:
  using Transfer::Transfer;

  template <class T>
  void field(size_t offset, T &value) const {
    value = T(detail::load<detail::Word<T>>(data_ + offset, sizeof(T)));
  }

  void field(size_t offset, float &value) const {
    const auto word = detail::load<uint32_t>(data_ + offset, 4);
    require(detail::is_finite(word));
    std::memcpy(&value, &word, 4);
  }

  template <size_t N>
  void field(size_t offset, Text<N> &text) const {
    std::memcpy(text.chars, data_ + offset, N);
  }

  /// A list's count. Returns how many items to transfer.
  template <class T, size_t N>
  size_t count(size_t offset, List<T, N> &list) const {
    field(offset, list.count);
    require(list.count <= N);
    if (list.count > N) list.count = 0;
    return list.count;
  }

  /// A bit-field, whose first bit is `start` bits after `offset`.
  template <class Wire, class T>
  void bits(size_t offset, size_t start, size_t width, T &value) const {
    uint64_t word = 0;
    for (size_t bit = start + width; bit-- > start;) {
      word = word << 1 | (data_[offset + bit / 8] >> bit % 8 & 1);
    }
    value = T(detail::from_bits<Wire>(word, width));
  }

  /// Bits that are the same in every message of the type.
  void tag(size_t offset, size_t start, size_t width, uint32_t expected) const {
    uint32_t found;
    bits<uint32_t>(offset, start, width, found);
    require(found == expected);
  }
};

class Writer : public detail::Transfer<Writer, uint8_t> {
 public:
  using Transfer::Transfer;

  template <class T>
  void field(size_t offset, T value) const {
    detail::store(data_ + offset, sizeof(T), detail::Word<T>(value));
  }

  void field(size_t offset, float value) const {
    uint32_t word;
    std::memcpy(&word, &value, 4);
    require(detail::is_finite(word));
    detail::store(data_ + offset, 4, word);
  }

  template <size_t N>
  void field(size_t offset, const Text<N> &text) const {
    for (size_t i = 0; i < N && text.chars[i]; i++) data_[offset + i] = uint8_t(text.chars[i]);
  }

  template <class T, size_t N>
  size_t count(size_t offset, const List<T, N> &list) const {
    field(offset, list.count);
    require(list.count <= N);
    return list.count <= N ? list.count : 0;
  }

  template <class Wire, class T>
  void bits(size_t offset, size_t start, size_t width, T value) const {
    const uint64_t word = uint64_t(value) & ~uint64_t(0) >> (64 - width);
    require(T(detail::from_bits<Wire>(word, width)) == value);
    for (size_t i = 0, bit = start; i < width; i++, bit++) {
      uint8_t &byte = data_[offset + bit / 8];
      byte = uint8_t((byte & ~(1u << bit % 8)) | (word >> i & 1) << bit % 8);
    }
  }

  void tag(size_t offset, size_t start, size_t width, uint32_t expected) const {
    bits<uint32_t>(offset, start, width, expected);
  }
};

/// Reads `T::wire_size` bytes. False if they are not a valid T, and then `value` is of no use.
template <class T>
bool decode(const uint8_t *data, T &value) {
  bool valid = true;
  transfer(Reader(data, valid), value);
  return valid;
}

/// Writes `T::wire_size` bytes. False if Python would refuse them.
template <class T>
bool encode(const T &value, uint8_t *data) {
  bool valid = true;
  std::memset(data, 0, T::wire_size);
  transfer(Writer(data, valid), const_cast<T &>(value));  // A Writer changes no field.
  return valid;
}

}  // namespace vgc
