// The bytes of a file transfer's messages. docs/protocols/files.md describes them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "../port.hpp"

namespace vgc::file_protocol {

enum class Kind : uint8_t { Put, Piece, Get, Read, Check, Taken = 8, Size, Data, Sum, Refusal };
inline constexpr uint8_t first_answer = static_cast<uint8_t>(Kind::Taken);

enum class Problem : uint8_t {
  NotUnderstood,
  UnknownName,
  TooLarge,
  Damaged,
  Interrupted,
  Incomplete,
  Changed,
};

/// Every message has the heading, the transfer's 16-bit id and a 32-bit number, and then a tail.
inline constexpr size_t header_size = port::heading_size + 2 + 4;
/// The longest tail. With the pipe's 10 bytes, such a message fills eight USB packets exactly.
inline constexpr size_t piece_size = 492;
/// The most bytes whose CRC is worked out for one request, so that no frame is held up.
inline constexpr size_t check_size = 4096;

inline uint32_t read_word(const uint8_t *bytes) {
  return uint32_t{bytes[0]} | uint32_t{bytes[1]} << 8U | uint32_t{bytes[2]} << 16U |
         uint32_t{bytes[3]} << 24U;
}

/// A message of at least `header_size` bytes.
struct Request {
  Request(const uint8_t *message, size_t size)
      : id(static_cast<uint16_t>(read_word(message + port::heading_size))),
        number(read_word(message + port::heading_size + 2)),
        tail(message + header_size),
        tail_size(size - header_size) {}

  uint16_t id;
  uint32_t number;
  const uint8_t *tail;
  size_t tail_size;
};

class Answer {
 public:
  Answer(Kind kind, const Request &request, size_t number) {
    port::write_heading(data_, port::ServiceId::Files, static_cast<uint8_t>(kind));
    data_[size_++] = static_cast<uint8_t>(request.id);
    data_[size_++] = static_cast<uint8_t>(request.id >> 8U);
    add_word(static_cast<uint32_t>(number < UINT32_MAX ? number : UINT32_MAX));
  }

  Answer &add_word(uint32_t word) {
    for (int i = 0; i < 4; i++, word >>= 8U) data_[size_++] = static_cast<uint8_t>(word);
    return *this;
  }

  /// Adds nothing if there is no room for it all.
  Answer &add(const void *bytes, size_t count) {
    if (count <= sizeof data_ - size_) {
      std::memcpy(data_ + size_, bytes, count);
      size_ += count;
    }
    return *this;
  }

  void send() const { blit::send_message(data_, static_cast<uint16_t>(size_)); }

 private:
  uint8_t data_[header_size + piece_size] = {};
  size_t size_ = port::heading_size;
};

}  // namespace vgc::file_protocol
