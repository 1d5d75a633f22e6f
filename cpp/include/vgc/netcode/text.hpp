// Text for the console's screen.
#pragma once

#include <cstddef>
#include <cstdint>

#include "protocol.hpp"

namespace vgc::detail {

/// Copies as much of a peer's text as fits, as one line that the SDK's fonts can draw.
inline void copy_printable(Cursor text, char *to, size_t capacity) {
  for (const char *last = to + capacity - 1; text.left() && to < last;) {
    const uint8_t byte = text.u8();
    const bool continues_a_character = (byte & 0xC0) == 0x80;
    if (!continues_a_character) *to++ = byte < ' ' ? ' ' : byte > '~' ? '?' : char(byte);
  }
  *to = 0;
}

/// A few lines of text. What does not fit is left off.
class TextBuffer {
 public:
  void clear() { chars_[size_ = 0] = 0; }

  TextBuffer &operator<<(const char *text) {
    while (*text && size_ < sizeof chars_ - 1) chars_[size_++] = *text++;
    chars_[size_] = 0;
    return *this;
  }

  /// The text, with spaces turned into line breaks.
  const char *wrapped(size_t columns) {
    char *line = chars_, *space = nullptr;
    for (char *at = chars_; *at; at++) {
      if (*at == ' ') space = at;
      if (*at == '\n') {
        line = at + 1, space = nullptr;
      } else if (space && size_t(at - line) >= columns) {
        *space = '\n';
        line = space + 1, space = nullptr;
      }
    }
    return chars_;
  }

 private:
  size_t size_ = 0;
  char chars_[160]{};
};

}  // namespace vgc::detail
