// Written by `vgc cpp`, which replaces it each time. Do not edit.
//
// A guest of vgc-multiplayer's netcode. The rules run in Python on a computer; this
// sends it one player's inputs, and turns its snapshots into a state to draw. Start at `Guest`,
// the last class here. docs/guide/python-rules-on-a-console.md is the manual, and docs/protocols/netcode.md the wire.
//
// It allocates nothing, throws nothing, reads no clock, and keeps no state on the stack. Messages
// are read and written a byte at a time, so their alignment never matters.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

// From version 0.5 of its API, the SDK tells a game when the player quits it.
#if __has_include("engine/api_version.h")
#include "engine/api_version.h"
#if BLIT_API_VERSION_MAJOR > 0 || BLIT_API_VERSION_MINOR >= 5
#include "32blit.hpp"
#define VGC_HAS_ON_QUIT
#endif
#endif

namespace vgc {

/// Changes whenever a game's header would have to be generated again.
constexpr int revision = 2;

static_assert(std::numeric_limits<float>::is_iec559 && sizeof(float) == 4 && sizeof(bool) == 1);

// ---- What a game's structs are made of ----------------------------------------------------------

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

namespace detail {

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

// ---- Structs to bytes and back ------------------------------------------------------------------
//
// A game's header has one `transfer(io, value)` for each struct. It lists the fields with their
// offsets, and serves for both directions. Both refuse what Python would: a NaN, an infinity, an
// unknown enum value, a number outside its Range, and a list over its Max.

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

// ---- Blending -----------------------------------------------------------------------------------

/// Like `Blend`, for a float that Python marks with `Wraps`. It goes the short way round.
struct WrappingBlend {
  float share, leap, period;

  bool is_near(float value, float next) const {
    const float change = within(next - value, -period / 2);
    return change <= leap && -change <= leap;
  }

  void field(float &value, float next) const {
    if (!is_near(value, next)) return;
    // If the game has just wrapped the value, wrap the blend in the same way: into a turn that is
    // centred on 0 if the game uses negative values, and otherwise into one that starts at 0.
    const bool has_wrapped = next - value > period / 2 || value - next > period / 2;
    const float start = value < 0 || next < 0 ? -period / 2 : 0;
    value += within(next - value, -period / 2) * share;
    if (has_wrapped) value = within(value, start);
  }

  template <class Items>
  void field(Items &items, const Items &next) const {
    if (items.size() != next.size()) return;
    for (size_t i = 0; i < items.size(); i++) field(items[i], next[i]);
  }

 private:
  /// The same angle, in the turn that begins at `start`.
  float within(float angle, float start) const {
    const float turns = detail::clamped((angle - start) / period, -1e9f, 1e9f);
    const auto whole = int32_t(turns);
    return angle - period * float(whole - (turns < float(whole)));
  }
};

/// Moves a value's floats `share` of the way to another's. Its other fields stay as they are.
struct Blend {
  float share;
  float leap;  ///< A float that would change by more has jumped, and stays too.

  WrappingBlend wrapping(float period) const { return {share, leap, period}; }

  bool is_near(float value, float next) const {
    return next - value <= leap && value - next <= leap;
  }

  void field(float &value, float next) const {
    if (is_near(value, next)) value += (next - value) * share;
  }

  template <class T, size_t N>
  void field(std::array<T, N> &items, const std::array<T, N> &next) const {
    each(items, next, 0);
  }

  template <class T, size_t N>
  void field(List<T, N> &items, const List<T, N> &next) const {
    each(items, next, 0);
  }

  template <class Struct>
  void field(Struct &value, const Struct &next) const {
    blend(*this, value, next);
  }

 private:
  // Items that have an id are paired by it, since their places may change. Others go by place.
  template <class Items>
  auto each(Items &items, const Items &next, int) const
      -> decltype(void(items[0].id == next[0].id)) {
    size_t place = 0;  // Each search goes on from the last, so it is usually one step.
    for (auto &item : items) {
      for (size_t left = next.size(); left > 0; left--) {
        const auto &candidate = next[place];
        place = place + 1 < next.size() ? place + 1 : 0;
        if (candidate.id == item.id) {
          field(item, candidate);
          break;
        }
      }
    }
  }

  template <class Items>
  void each(Items &items, const Items &next, ...) const {
    if (items.size() != next.size()) return;
    for (size_t i = 0; i < items.size(); i++) field(items[i], next[i]);
  }
};

// ---- What a game supplies -----------------------------------------------------------------------

/// The base of a generated `Rules`. Derive from that, and hide whichever of these you like.
struct Defaults {
  /// To predict, supply both of these, doing what the Python functions of the same names do:
  ///   static Part *avatar(State &state, int player);  // Or nullptr.
  ///   static void move(State &state, int player, const Input &input);
  static constexpr std::nullptr_t avatar = nullptr, move = nullptr;

  /// Called with each event, once and in order, when the view reaches its tick.
  template <class Event>
  static void on_event(const Event &) {}

  static constexpr const char *button = "A";  ///< The one that calls `confirm`, for `status`.
  static constexpr size_t columns = 22;       ///< Characters in a line of `status`.
  static constexpr uint16_t window = 512;     ///< Bytes that may be on their way here: 64 to 512.
  static constexpr size_t history_bytes = 16384;  ///< For snapshots, of which it keeps 4 to 16.
  static constexpr size_t queue_bytes = 1024;     ///< For commands, and again for events: 4 to 32.
};

/// Four of the SDK's five functions. The fifth, `message_received`, calls `Guest::receive`.
struct Pipe {
  bool (*connected)();
  void (*enable)();
  void (*disable)();
  void (*send)(const uint8_t *data, uint16_t size);
};

/// Where a match stands.
enum class Phase : uint8_t { Waiting, Countdown, Playing, Over, OpponentLeft };

/// The code of a goodbye. A newer authority may send others.
enum class Code : uint8_t {
  None = 0,
  Refused = 1,
  Mismatch = 2,
  Full = 3,
  Kicked = 4,
  Replaced = 5,
  RulesFailed = 6,
  ShuttingDown = 7,
  TlsRequired = 8,
  TryAgain = 16,  // From here up, the guest tries again by itself.
  Left = 17,
  TimedOut = 18,
  Stalled = 19,
};

/// In place of a player.
constexpr int nobody = -1;

/// A seat in the room.
struct Player {
  bool seated = false;
  bool away = false;  ///< Their seat is being kept for them.
  bool ready = false;
  char name[17]{};  ///< Its start, in printable ASCII.
};

/// How the connection is doing. The counts are since the program started.
struct Figures {
  uint32_t round_trip_ms = 0;  ///< The latest, with any wait in the console's USB queue.
  uint32_t unconfirmed = 0;    ///< Inputs that the latest snapshot did not yet include.
  uint32_t snapshots = 0;
  uint32_t refused = 0;        ///< Messages that were not valid.
  uint32_t lost_commands = 0;  ///< Those not yet confirmed when a seat was lost.
};

namespace detail {

// ---- Messages -----------------------------------------------------------------------------------

enum class Kind : uint8_t {
  Hello = 1,
  Goodbye = 2,
  Joined = 4,
  Left = 5,
  Ping = 8,
  Pong = 9,
  Rematch = 10,
  Join = 12,
  Seated = 13,
  Controls = 14,
  Update = 15,
  Piece = 16,
  Command = 17,
  Event = 18,
  Ready = 19,
  Presence = 20,
};

constexpr uint8_t protocol = 2;
constexpr uint16_t can_rejoin = 1;
constexpr uint16_t largest_message = 512;
constexpr size_t frame_header = 10, update_header = 18, token_size = 16, game_name_size = 16;
constexpr uint8_t has_seen = 1, lost_state = 2;  // The flags of Controls.
constexpr uint8_t voted = 1, others_voted = 2, paused = 4, resting = 8, echoed = 16;  // Of Update.
constexpr uint32_t timeout_ms = 5000, heartbeat_ms = 500, retry_ms = 1000;

/// Reads a message from the front. Past its end, numbers are 0 and `ok` turns false.
class Cursor {
 public:
  Cursor(const uint8_t *data, size_t size) : data_(data), left_(size) {}

  bool ok() const { return ok_; }
  size_t left() const { return left_; }

  /// The next `size` bytes, or nullptr.
  const uint8_t *take(size_t size) {
    if (size > left_) {
      ok_ = false;
      return nullptr;
    }
    data_ += size;
    left_ -= size;
    return data_ - size;
  }

  uint8_t u8() { return uint8_t(number(1)); }
  uint16_t u16() { return uint16_t(number(2)); }
  uint32_t u32() { return number(4); }

  /// The bytes up to a zero, which is skipped, or up to the end.
  Cursor text() {
    Cursor found(data_, 0);
    while (left_ && u8()) found.left_++;
    return found;
  }

 private:
  uint32_t number(size_t size) {
    const uint8_t *bytes = take(size);
    return bytes ? load<uint32_t>(bytes, size) : 0;
  }

  const uint8_t *data_;
  size_t left_;
  bool ok_ = true;
};

/// Writes a message into a buffer that is large enough.
class Builder {
 public:
  Builder(uint8_t *buffer, Kind kind) : start_(buffer), end_(buffer) { u8(uint8_t(kind)); }

  Builder &u8(uint32_t value) { return number(1, value); }
  Builder &u16(uint32_t value) { return number(2, value); }
  Builder &u32(uint32_t value) { return number(4, value); }

  Builder &bytes(const void *data, size_t size) {
    std::memcpy(end_, data, size);
    end_ += size;
    return *this;
  }

  Builder &zeros(size_t size) { return number(size, 0); }

  /// At most `most` bytes of the text, and a zero.
  Builder &text(const char *text, size_t most) {
    return bytes(text, least(std::strlen(text), most)).u8(0);
  }

  void send(const Pipe &pipe) const { pipe.send(start_, uint16_t(end_ - start_)); }

 private:
  Builder &number(size_t size, uint32_t value) {
    store(end_, size, value);
    end_ += size;
    return *this;
  }

  uint8_t *start_, *end_;
};

/// Rebuilds a state of exactly `size` bytes. False if the delta is cut short or makes another size.
inline bool apply_delta(const uint8_t *base, size_t base_size, Cursor delta, uint8_t *state,
                        size_t size) {
  enum { keep, patch, replace, seek };
  size_t made = 0, from = 0;
  while (delta.left()) {
    const uint8_t first = delta.u8();
    const int operation = first >> 6;
    const size_t count = (first & 63) == 63 ? delta.u16() : first & 63;
    const uint8_t *mask = operation == patch ? delta.take((count + 7) / 8) : nullptr;
    if (!delta.ok()) return false;
    if (operation == seek) {
      from = count;
      continue;
    }
    if (count > size - made) return false;
    for (size_t i = 0; i < count; i++, from++) {
      const bool is_new = operation == replace || (mask && mask[i / 8] >> i % 8 & 1);
      state[made++] = is_new ? delta.u8() : from < base_size ? base[from] : 0;
    }
  }
  return delta.ok() && made == size;
}

/// Joins the pieces of an update.
template <size_t Capacity>
class Assembler {
 public:
  void clear() { next_ = 0; }

  /// Takes a piece. False if it is out of turn, or too much.
  bool add(Cursor piece) {
    const uint8_t serial = piece.u8();
    const uint16_t index = piece.u16(), count = piece.u16();
    if (index == 0) next_ = 0, size_ = 0, serial_ = serial, count_ = count;
    const size_t size = piece.left();
    const bool in_turn = serial == serial_ && count == count_ && index == next_ && index < count;
    if (!piece.ok() || !in_turn || size > Capacity - size_) {
      clear();
      return false;
    }
    std::memcpy(bytes_ + size_, piece.take(size), size);
    size_ += size;
    next_++;
    return true;
  }

  bool complete() const { return next_ == count_; }
  Cursor whole() const { return {bytes_, size_}; }

 private:
  uint8_t serial_ = 0;
  uint16_t next_ = 0, count_ = 0;
  size_t size_ = 0;
  uint8_t bytes_[Capacity]{};
};

// ---- Words for the screen -----------------------------------------------------------------------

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
class Words {
 public:
  void clear() { chars_[size_ = 0] = 0; }

  Words &operator<<(const char *text) {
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

// ---- Queues -------------------------------------------------------------------------------------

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

/// What the queues need to know about a list of commands or events.
template <class List>
struct Catalogue;

template <class... T>
struct Catalogue<Types<T...>> {
  static constexpr size_t count = sizeof...(T);
  static constexpr size_t sizes[] = {T::wire_size..., 1};
  static constexpr size_t largest = [] {
    size_t most = 0;
    for (size_t size : sizes) most = size > most ? size : most;
    return most;
  }();

  /// How many to make room for. 32 is also the most commands that may be on their way.
  static constexpr size_t slots(size_t bytes) {
    return count ? clamped<size_t>(bytes / largest, 4, 32) : 1;
  }

  /// A type's place, or `count` if it is not listed.
  template <class One>
  static constexpr size_t place_of() {
    constexpr bool is_it[] = {std::is_same_v<One, T>..., true};
    size_t place = 0;
    while (!is_it[place]) place++;
    return place;
  }

  /// Decodes the type at this place, and passes it to `use`. False if the bytes are not valid.
  template <class Use>
  static bool visit([[maybe_unused]] size_t place, [[maybe_unused]] const uint8_t *data,
                    [[maybe_unused]] Use use) {
    return ((place == place_of<T>() && visit_as<T>(data, use)) || ...);
  }

 private:
  template <class One, class Use>
  static bool visit_as(const uint8_t *data, Use use) {
    One value{};
    if (!decode(data, value)) return false;
    use(value);
    return true;
  }
};

/// Our commands, each kept until the authority says that it has run.
template <class Rules>
class Commands {
  using Listed = Catalogue<typename Rules::Commands>;

 public:
  template <class Command>
  bool add(const Command &command, bool is_void) {
    constexpr size_t place = Listed::template place_of<Command>();
    static_assert(place < Listed::count, "this type is not one of the rules' commands");
    Kept kept{uint8_t(place), {}};
    if (kept_.full() || !encode(command, kept.data)) return false;
    if (!is_void) kept_.push() = kept;
    return true;
  }

  void send_new(const Pipe &pipe) {
    while (Listed::count && !held_ && sent_ < kept_.size()) {
      const Kept &kept = kept_[sent_++];
      uint8_t buffer[4 + Listed::largest];
      Builder message(buffer, Kind::Command);
      message.u16(uint32_t(confirmed_ + sent_)).u8(kept.type);
      message.bytes(kept.data, Listed::sizes[kept.type]).send(pipe);
    }
  }

  void confirm(uint16_t number) {
    held_ = false;
    if (size_t(ahead16(number, confirmed_)) > kept_.size()) return;
    for (; confirmed_ != number; confirmed_++) {
      kept_.pop();
      if (sent_) sent_--;
    }
  }

  /// On a new connection to the same seat, all that follow this one must go again.
  void resume(uint16_t number) {
    confirm(number);
    sent_ = 0, held_ = true;
  }

  /// Discards the unsent commands of a match that has ended. The authority voids the rest.
  void drop_unsent() { kept_.keep_first(sent_); }

  /// Forgets those meant for a seat that has been lost. Returns how many there were.
  uint32_t restart() {
    const auto lost = uint32_t(kept_.size());
    kept_.clear();
    confirmed_ = 0, sent_ = 0;
    return lost;
  }

 private:
  struct Kept {
    uint8_t type;
    uint8_t data[Listed::largest];
  };

  uint16_t confirmed_ = 0;  // The number of the last command that the authority has dealt with.
  size_t sent_ = 0;
  bool held_ = false;  // After a rejoin, until an update shows whether their match goes on.
  Ring<Kept, Listed::slots(Rules::queue_bytes)> kept_;
};

/// Events, waiting for the view to reach their ticks.
template <class Rules>
class Events {
  using Listed = Catalogue<typename Rules::Events>;

 public:
  uint16_t newest() const { return newest_; }

  /// False if it is out of turn or not valid.
  bool accept(Cursor message) {
    const uint16_t number = message.u16();
    const uint32_t tick = message.u32();
    const uint8_t type = message.u8();
    if (!message.ok() || ahead16(number, newest_) != 1) return false;
    newest_ = number;
    const size_t size = message.left();
    const uint8_t *data = message.take(size);
    if (type >= Listed::count || size != Listed::sizes[type]) return false;
    if (!Listed::visit(type, data, [](const auto &) {})) return false;
    if (waiting_.full()) deliver_first();  // Early is better than never.
    Waiting &event = waiting_.push();
    event.tick = tick, event.type = type;
    std::memcpy(event.data, data, size);
    return true;
  }

  void deliver_until(uint32_t tick) {
    while (waiting_.size() && ahead32(tick, waiting_[0].tick) >= 0) deliver_first();
  }

  void deliver_all() {
    while (waiting_.size()) deliver_first();
  }

  /// A new seat's events count from 1.
  void restart() { newest_ = 0; }

 private:
  struct Waiting {
    uint32_t tick;
    uint8_t type;
    uint8_t data[Listed::largest];
  };

  void deliver_first() {
    const Waiting &first = waiting_[0];
    waiting_.pop();  // Before the game's code runs, since that may call the guest.
    Listed::visit(first.type, first.data, [](const auto &event) { Rules::on_event(event); });
  }

  uint16_t newest_ = 0;
  Ring<Waiting, Listed::slots(Rules::queue_bytes)> waiting_;
};

// ---- Interpolation and prediction ---------------------------------------------------------------
//
// Here time is counted in thousandths of a tick. That is milliseconds times the tick rate, so both
// our clock and the authority's ticks convert exactly, and wrap round together.

constexpr uint32_t one_tick = 1000;

/// How far behind our clock to draw, so that the next snapshot has nearly always arrived.
class Lag {
 public:
  void clear() { samples_.clear(); }

  /// Notes the lag that would just have done for the latest snapshot.
  ///
  /// The largest recent one is wanted, leaving out any that are over `stray` beyond the median. A
  /// stall makes a burst of those, and they say nothing about the next.
  void add(uint32_t needed, uint32_t stray) {
    const bool is_first = !samples_.size();
    samples_.push() = needed;
    int32_t sorted[sample_count];  // Relative to `needed`, since the lags themselves wrap round.
    size_t count = 0;
    do {
      const int32_t sample = ahead32(samples_[count], needed);
      size_t place = count;
      for (; place && sorted[place - 1] > sample; place--) sorted[place] = sorted[place - 1];
      sorted[place] = sample;
    } while (++count < samples_.size());
    const auto median = uint32_t(sorted[(count - 1) / 2]);
    while (uint32_t(sorted[count - 1]) - median > stray) count--;
    wanted_ = needed + uint32_t(sorted[count - 1]);
    if (is_first || wanted_ - current_ + stray > 2 * stray) current_ = wanted_;
  }

  /// The lag to use now. To reach the one wanted, time runs at half speed, or a tenth faster.
  uint32_t after(uint32_t elapsed) {
    const int32_t gap = ahead32(wanted_, current_);
    current_ += uint32_t(clamped(gap, -int32_t(elapsed / 10), int32_t(elapsed / 2)));
    return current_;
  }

 private:
  static constexpr size_t sample_count = 32;

  uint32_t wanted_ = 0, current_ = 0;
  Ring<uint32_t, sample_count> samples_;
};

/// The last few snapshots, and the moment among them that is in view.
template <class Rules>
class Timeline {
  using State = typename Rules::State;

 public:
  bool empty() const { return !frames_.size(); }
  const State &newest() { return frames_.back().state; }

  /// Discards the snapshots, so that a new match is not blended with the last.
  void forget() { frames_.clear(); }

  /// Also discards their timing, which says nothing about another room's or connection's.
  void restart() {
    forget();
    lag_.clear();
  }

  /// Keeps a snapshot. `rests` means that the next will come only when something changes.
  void add(uint32_t tick, const State &state, uint32_t interval, bool rests, uint32_t clock) {
    uint32_t before = tick - interval;
    if (!empty()) {
      uint32_t &last = frames_.back().tick;
      if (resting_ && ahead32(before, last) > 0) last = before;  // That state held until then.
      before = last;
    }
    lag_.add(clock - before * one_tick, 100 * Rules::tick_rate);
    Frame &frame = frames_.push();
    frame.tick = tick, frame.state = state, resting_ = rests;
  }

  /// Moves the view on. Returns the tick of the newest snapshot that it has reached.
  uint32_t advance(uint32_t clock) {
    time_ = clock - lag_.after(clock - advanced_at_);
    advanced_at_ = clock;
    while (frames_.size() > 1 && past(frames_[1]) >= 0) frames_.pop();
    return frames_[0].tick;
  }

  /// Fills in the state that is in view. Returns its moment, in sixteenths of a tick.
  uint32_t sample(State &view) {
    const Frame &from = frames_[0];
    view = from.state;
    const int32_t into = past(from);
    if (into <= 0 || (frames_.size() == 1 && !resting_)) return from.tick * 16;
    if (frames_.size() > 1) {
      const Frame &to = frames_[1];
      const float share = float(into) / (float(to.tick - from.tick) * float(one_tick));
      Blend{share, Rules::leap}.field(view, to.state);
    }
    return from.tick * 16 + uint32_t(into) * 2 / (one_tick / 8);
  }

 private:
  struct Frame {
    uint32_t tick;
    State state;
  };

  int32_t past(const Frame &frame) const { return ahead32(time_, frame.tick * one_tick); }

  uint32_t time_ = 0, advanced_at_ = 0;
  bool resting_ = false;
  Lag lag_;
  Ring<Frame, clamped<size_t>(Rules::history_bytes / sizeof(Frame), 4, 16)> frames_;
};

/// How things will stand once the authority has applied the inputs that are on their way.
///
/// It moves two states. `exact_` starts again from each snapshot. `shown_` keeps its avatar's
/// floats instead, and is drawn towards the exact one on every tick, which hides a correction.
template <class Rules, bool = !std::is_same_v<decltype(Rules::move), const std::nullptr_t>>
class Predictor {
  using State = typename Rules::State;
  using Input = typename Rules::Input;
  static_assert(!std::is_same_v<decltype(Rules::avatar), const std::nullptr_t>,
                "with move, supply avatar too: it says which part of the state to predict");

 public:
  const State *state() const { return &exact_; }

  void remember(uint16_t number, const Input &input) { inputs_[number % input_count] = input; }

  void apply(int player, const Input &input) {
    move(exact_, player, input);
    move(shown_, player, input);
    follow(player, kept_each_tick);
  }

  /// Replays the `count` inputs that end with number `last` on a snapshot.
  void reconcile(const State &snapshot, int player, uint16_t last, size_t count, bool smooth) {
    exact_ = snapshot;
    for (size_t age = least(count, input_count); age--;) {
      move(exact_, player, inputs_[uint16_t(last - age) % input_count]);
    }
    follow(player, smooth ? 1.0f : 0.0f);
  }

  /// Puts our avatar in the view, as it will be once `input` has been held for `time` more.
  void show_in(State &view, int player, const Input &input, uint32_t time) {
    scratch_ = shown_;
    if (time >= one_tick) move(scratch_, player, input);
    auto *drawn = Rules::avatar(view, player), *ours = Rules::avatar(scratch_, player);
    if (!drawn || !ours) return;
    *drawn = *ours;
    move(scratch_, player, input);
    blend_avatar(view, scratch_, player, float(time % one_tick) / float(one_tick));
  }

 private:
  static constexpr size_t input_count = 128;
  static constexpr float kept_each_tick = Rules::tick_rate / (Rules::tick_rate + 10.0f);  // 0.1 s.

  static void move(State &state, int player, const Input &input) {
    if (Rules::avatar(state, player)) Rules::move(state, player, input);
  }

  static void blend_avatar(State &state, State &other, int player, float share) {
    auto *ours = Rules::avatar(state, player), *theirs = Rules::avatar(other, player);
    if (ours && theirs) Blend{share, Rules::leap}.field(*ours, *theirs);
  }

  /// Makes `shown_` the exact state, but for this share of the error in its avatar.
  void follow(int player, float error_kept) {
    scratch_ = exact_;
    if (error_kept > 0) blend_avatar(scratch_, shown_, player, error_kept);
    shown_ = scratch_;
  }

  State exact_{}, shown_{}, scratch_{};
  Input inputs_[input_count]{};
};

/// With no `move`, our avatar is interpolated like everything else.
template <class Rules>
class Predictor<Rules, false> {
  using State = typename Rules::State;
  using Input = typename Rules::Input;

 public:
  const State *state() const { return nullptr; }
  void remember(uint16_t, const Input &) {}
  void apply(int, const Input &) {}
  void reconcile(const State &, int, uint16_t, size_t, bool) {}
  void show_in(State &, int, const Input &, uint32_t) {}
};

// ---- Quitting -----------------------------------------------------------------------------------

#if defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'
constexpr bool is_console = true;
#else
constexpr bool is_console = false;
#endif

/// Has the SDK call `owner.quit()` when the game is quit, after the game's own `on_quit`.
///
/// Call it in every update, since a game may set its own at any time.
template <class Owner>
void watch_for_quit([[maybe_unused]] Owner &owner) {
#ifdef VGC_HAS_ON_QUIT
  static Owner *quitter;
  static void (*games_own)();
  void (*const ours)() = [] {
    const auto first = games_own;
    games_own = nullptr;  // It may call this in turn, as the handler that it replaced.
    if (first) first();
    quitter->quit();
  };
  quitter = &owner;
  if (blit::on_quit != ours) games_own = blit::on_quit, blit::on_quit = ours;
#endif
}

}  // namespace detail

// ---- The guest ----------------------------------------------------------------------------------

/// One player. Pass it every message, call `update` from the SDK's, and draw `view`.
///
/// It turns multiplayer on and off by itself, and rejoins after a cut. It holds several copies of
/// the state, so make it a global and not a local. `Rules` is the struct in the game's header, or
/// one derived from it. Each `now` is the SDK's `now()`, in milliseconds.
template <class Rules>
class Guest {
 public:
  using State = typename Rules::State;
  using Input = typename Rules::Input;

  /// `name` is what the others see us as, and `room` a private room on a server. Each holds 24
  /// characters, and is read at every connection, so it must last as long as the guest.
  explicit Guest(const Pipe &pipe, const char *name = "", const char *room = "")
      : pipe_(pipe), name_(name), room_(room) {}

  /// Takes a message from the pipe. One that is not valid is counted in `figures`.
  void receive(const uint8_t *data, uint16_t size, uint32_t now) {
    if (link_ == Link::Off || link_ == Link::Closing) return;
    set_time(now);
    Cursor message(data, size);
    const auto kind = Kind(message.u8());
    if (kind == Kind::Hello) {
      figures_.refused += !on_hello(message);
    } else if (link_ == Link::Joining || link_ == Link::Seated) {  // Or it is the last link's.
      heard_at_ = now_;
      figures_.refused += !(message.ok() && on_message(kind, message));
      if (link_ == Link::Seated) received_ += uint32_t(detail::frame_header + size);
    }
  }

  /// Looks after the link, runs the ticks that are due with this input, and delivers events.
  ///
  /// An input that Python would refuse counts as `Input{}`, and `status` says so.
  void update(uint32_t now, const Input &input) {
    set_time(now);
    detail::watch_for_quit(*this);
    watch_link();
    bad_input_ = !encode(input, input_bytes_);
    input_ = bad_input_ ? Input{} : input;
    if (bad_input_) encode(input_, input_bytes_);
    const uint32_t due = take_ticks();
    if (seated()) {
      const uint32_t ticks = has_update_ ? due : 0;
      for (uint32_t i = 0; i < ticks; i++) tick();
      send_what_is_due(ticks);
    }
    if (!timeline_.empty()) events_.deliver_until(timeline_.advance(clock()));
  }

  /// The state to draw, with our avatar predicted and all else interpolated, or nullptr before the
  /// first snapshot. It stays as it is until the next `view` or `receive`.
  const State *view(uint32_t now) {
    if (timeline_.empty()) return nullptr;
    set_time(now);
    timeline_.advance(clock());
    drawn_moment_ = timeline_.sample(view_);
    drawn_at_ = now_;
    if (phase() == Phase::Playing) {
      const uint32_t ahead = detail::least(clock() - ticked_at_, 2 * detail::one_tick - 1);
      predictor_.show_in(view_, player_, input_, playing() ? ahead : 0);
    }
    return &view_;
  }

  /// What is going on, as short lines of printable ASCII. It is empty during play.
  const char *status() {
    words_.clear();
    if (seated() && has_update_) {
      describe_match();
    } else {
      describe_link();
    }
    return words_.wrapped(Rules::columns);
  }

  /// Does whatever `status` asks for: `ready`, `ask_rematch` or `retry`.
  void confirm() {
    ready();
    ask_rematch();
    retry();
  }

  /// Has the authority run one of the rules' commands, once and in order, even across a rejoin.
  /// It is void if the match that we are seeing has ended, or ends first.
  /// False, with nothing sent, if too many are waiting or if Python would refuse one of its values.
  template <class Command>
  [[nodiscard]] bool command(const Command &command) {
    return commands_.add(command, phase() == Phase::Over || phase() == Phase::OpponentLeft);
  }

  /// Says that the next match may start, in a game with `min_players`.
  void ready() { wants_ready_ |= Rules::min_players > 0 && between_matches() && !stopped_; }

  /// Votes for a new match, if this one is over.
  void ask_rematch() {
    if (seated() && phase() == Phase::Over) send_bare(Kind::Rematch);
  }

  /// Gives up our seat at once, and stops.
  void leave() {
    if (link_ == Link::Joining || seated()) send_goodbye(Code::Left, "the console left");
    hang_up(Code::Left, "");
    lose_seat();
    stopped_ = true;
  }

  /// Like `leave`, for a game that gets no further update. The SDK's `on_quit` calls it.
  ///
  /// The console's OS leaves multiplayer on, so the next game would inherit our connection.
  void quit() {
    leave();
    // A desktop build that is disabled while it listens goes on to use a freed socket.
    if (link_ == Link::Closing && (detail::is_console || pipe_.connected())) switch_off();
  }

  /// Starts again after `leave` or a refusal.
  void retry() {
    if (stopped_) stopped_ = false, reason_[0] = 0;
  }

  bool seated() const { return link_ == Link::Seated; }
  /// Whether it has left or been refused, and waits for `retry`.
  bool stopped() const { return stopped_; }
  /// Why the last connection was ended, until we are seated again.
  Code code() const { return code_; }
  /// Our number, from 0, or `nobody`.
  int player() const { return player_; }
  const std::array<Player, Rules::players> &players() const { return players_; }
  Phase phase() const { return heading_.phase; }
  /// Whether inputs move anything: the match is on, we are linked, and it is not paused.
  bool playing() const {
    return seated() && has_update_ && phase() == Phase::Playing && !flag(detail::paused);
  }
  /// Milliseconds until play starts during the countdown, and otherwise 0.
  uint32_t countdown() const { return phase() == Phase::Countdown ? heading_.detail * 100u : 0; }
  /// Who won, or `nobody` for a draw or a match that is not over.
  int winner() const {
    return phase() == Phase::Over && heading_.detail < Rules::players ? heading_.detail : nobody;
  }
  /// The authority's latest state, neither predicted nor blended, or nullptr.
  const State *state() { return timeline_.empty() ? nullptr : &timeline_.newest(); }
  /// That state after the inputs which it has yet to include. nullptr too if there is no `move`.
  const State *predicted() const { return timeline_.empty() ? nullptr : predictor_.state(); }
  const Figures &figures() const { return figures_; }

 private:
  using Builder = detail::Builder;
  using Cursor = detail::Cursor;
  using Kind = detail::Kind;

  static_assert(Rules::window >= 64 && Rules::window <= 512);

  enum class Link : uint8_t {
    New,       // Multiplayer has yet to be enabled.
    Off,       // We disabled it, to hang up.
    Looking,   // It is enabled, with no peer.
    Greeting,  // There is a peer, and no hello from it.
    Joining,   // We have asked for a seat.
    Seated,
    Closing,  // We will hang up at the next update: the SDK cannot while it delivers a message.
  };

  /// What an update says besides the state.
  struct Heading {
    uint32_t tick = 0;
    uint8_t match = 0;
    Phase phase = Phase::Waiting;
    uint8_t detail = 0, flags = 0;

    bool in_match() const { return phase == Phase::Countdown || phase == Phase::Playing; }
  };

  // -- Time

  /// The time that the SDK passes to `update` runs behind `now()`, so a step back is ignored.
  void set_time(uint32_t now) {
    if (link_ == Link::New || detail::ahead32(now, now_) > 0) now_ = now;
  }

  uint32_t clock() const { return now_ * Rules::tick_rate; }
  uint32_t since(uint32_t time) const { return now_ - time; }

  /// How many ticks to run. After a stall, a quarter of a second of them is made up.
  uint32_t take_ticks() {
    const uint32_t owed = (clock() - ticked_at_) / detail::one_tick;
    ticked_at_ += owed * detail::one_tick;
    return detail::least<uint32_t>(owed, (Rules::tick_rate + 3) / 4);
  }

  // -- The link

  void enter(Link link) {
    if (seated()) unseated_at_ = now_;
    link_ = link, heard_at_ = now_, greeted_ = false;
  }

  void switch_off() {
    enter(Link::Off);
    pipe_.disable();
  }

  void watch_link() {
    if (link_ == Link::New) ticked_at_ = clock();
    if (link_ == Link::New && pipe_.connected()) {
      switch_off();  // An earlier game left it up, and its peer may still be playing that game.
    } else if (link_ == Link::New || link_ == Link::Off) {
      if (!stopped_ && (link_ == Link::New || since(heard_at_) >= detail::retry_ms)) {
        enter(Link::Looking);
        pipe_.enable();
      }
    } else if (!pipe_.connected()) {
      enter(Link::Looking);
    } else if (link_ == Link::Closing || stopped_) {
      switch_off();
    } else if (link_ == Link::Looking) {
      enter(Link::Greeting);
    } else if (since(heard_at_) > detail::timeout_ms) {
      hang_up(Code::TimedOut, "The computer does not answer");
    } else if (link_ == Link::Greeting && !greeted_ && since(heard_at_) >= detail::retry_ms) {
      send_hello();  // Perhaps the peer waits for ours, as we do for its: see `on_hello`.
    }
    // The authority may take as long as a timeout to notice a cut, and counts from then.
    const bool too_late = since(unseated_at_) > grace_ms_ + detail::timeout_ms;
    // Once our token has gone in a Join, it is for the answer to say whether the seat was kept.
    const bool is_asking = link_ == Link::Joining;
    if (player_ != nobody && !seated() && !is_asking && too_late) lose_seat();
  }

  void hang_up(Code code, const char *reason) {
    code_ = code;
    std::strcpy(reason_, reason);
    if (link_ != Link::New && link_ != Link::Off) enter(Link::Closing);
  }

  void lose_seat() {
    leave_room();
    std::memset(token_, 0, sizeof token_);
    figures_.lost_commands += commands_.restart();
    events_.restart();
    player_ = nobody, wants_ready_ = false;
  }

  void leave_room() {
    events_.deliver_all();
    timeline_.forget();
    heading_ = {};
    for (Player &player : players_) player.seated = false;
  }

  // -- Sending

  void send_bare(Kind kind) {
    const auto byte = uint8_t(kind);
    pipe_.send(&byte, 1);
  }

  void send_hello() {
    constexpr size_t most = 100;  // More than 24 characters, so a cut name is still refused.
    constexpr size_t game_size = sizeof Rules::name - 1;
    uint8_t buffer[32 + 2 * (most + 1) + 1];
    Builder hello(buffer, Kind::Hello);
    hello.bytes("VGCN", 4).u8(1).u8(false).u32(0);  // With the lowest nonce, we never host.
    hello.bytes(Rules::name, game_size).zeros(detail::game_name_size - game_size);
    hello.u16(Rules::version).u16(State::wire_size).u8(Input::wire_size);
    hello.text(name_, most).text(room_, most).u8(detail::protocol).send(pipe_);
    greeted_ = true;
  }

  void send_join() {
    uint8_t buffer[68 + sizeof Rules::traits];
    Builder join(buffer, Kind::Join);
    join.u8(detail::protocol).u16(detail::can_rejoin).u32(Rules::layouts);
    join.u16(detail::largest_message).u16(Rules::window).u16(number_).u16(events_.newest());
    join.bytes(token_, sizeof token_).zeros(32).u32(0);  // No ticket, and no listed room.
    join.bytes(Rules::traits, sizeof Rules::traits).send(pipe_);
  }

  void send_goodbye(Code code, const char *reason) {
    uint8_t buffer[3 + sizeof reason_];
    Builder(buffer, Kind::Goodbye).text(reason, sizeof reason_).u8(uint8_t(code)).send(pipe_);
  }

  void tick() {
    predictor_.remember(++number_, input_);
    if (playing()) predictor_.apply(player_, input_);
  }

  void send_what_is_due(uint32_t new_inputs) {
    commands_.send_new(pipe_);
    if (wants_ready_ && !said_ready_) send_bare(Kind::Ready);
    said_ready_ = wants_ready_;
    const bool owed = received_ - reported_ >= window_ / 4u;
    if (new_inputs || owed || since(sent_at_) >= detail::heartbeat_ms) send_controls(new_inputs);
  }

  void send_controls(uint32_t new_inputs) {
    uint8_t buffer[18 + Input::wire_size];
    Builder controls(buffer, Kind::Controls);
    controls.u8(epoch_).u8(has_update_ * detail::has_seen | lost_state_ * detail::lost_state);
    controls.u16(number_).u16(heading_.tick).u16(events_.newest()).u32(received_).u16(now_ * 10);
    if (new_inputs) {
      const bool on_screen = since(drawn_at_) < 250;
      controls.u8(new_inputs).u16(on_screen ? drawn_moment_ : heading_.tick * 16);
      controls.bytes(input_bytes_, sizeof input_bytes_);
    }
    controls.send(pipe_);
    reported_ = received_, sent_at_ = now_;
  }

  // -- Receiving. Each of these returns false for a message that is not valid.

  /// A hello is the only sure sign of a new connection. The SDK may lose one peer and gain another
  /// between two updates, and goes on saying "connected" after a program on the computer is killed.
  bool on_hello(Cursor hello) {
    const uint8_t *magic = hello.take(4);
    const uint8_t version = hello.u8();
    const bool prefers_host = hello.u8();
    const uint32_t nonce = hello.u32();
    const uint8_t *game = hello.take(detail::game_name_size);
    const uint16_t game_version = hello.u16(), state_size = hello.u16();
    const uint8_t input_size = hello.u8();
    if (!hello.ok() || std::memcmp(magic, "VGCN", 4) != 0 || link_ == Link::New) return false;
    if (stopped_) return true;
    hello.text(), hello.text();  // The names.
    const uint8_t newest = hello.u8();

    const auto *game_name = reinterpret_cast<const char *>(game);
    const char *problem = nullptr;
    if (version != 1 || newest < detail::protocol || newest > 31 || hello.left()) {
      problem = "The computer needs a newer vgc";
    } else if (!*game_name) {
      // A server, which checks our hello instead.
    } else if (!prefers_host && !nonce) {
      problem = "Both sides are guests: a computer must host";
    } else if (std::strncmp(game_name, Rules::name, detail::game_name_size) != 0) {
      problem = "The computer is playing another game";
    } else if (game_version != Rules::version || state_size != State::wire_size ||
               input_size != Input::wire_size) {
      problem = "The rules differ: run vgc cpp and build again";
    }

    send_hello();
    if (problem) {
      send_goodbye(Code::Mismatch, problem);
      hang_up(Code::Mismatch, problem);
    } else {
      enter(Link::Joining);
      settled_ = number_, received_ = reported_ = 0;
      send_join();
    }
    return true;
  }

  bool on_message(Kind kind, Cursor message) {
    switch (kind) {
      case Kind::Goodbye:
        return on_goodbye(message);
      case Kind::Ping:
        return on_ping(message);
      case Kind::Seated:
        return on_seated(message);
      case Kind::Update:
        return seated() && on_update(message);
      case Kind::Piece:
        return seated() && on_piece(message);
      case Kind::Event:
        return seated() && events_.accept(message);
      case Kind::Joined:
      case Kind::Left:
      case Kind::Presence:
        return seated() && on_notice(kind, message);
      default:
        return true;  // Chat, or something from a later protocol.
    }
  }

  bool on_goodbye(Cursor goodbye) {
    const Cursor reason = goodbye.text();
    const uint8_t number = goodbye.u8();
    hang_up(number > 0 && number < 32 ? Code(number) : Code::Refused, "");
    detail::copy_printable(reason, reason_, sizeof reason_);
    stopped_ = code_ < Code::TryAgain;
    if (stopped_ || code_ == Code::Left) lose_seat();
    return true;
  }

  bool on_ping(Cursor ping) {
    if (ping.left() != 4) return false;
    uint8_t buffer[5];
    Builder(buffer, Kind::Pong).u32(ping.u32()).send(pipe_);
    return true;
  }

  bool on_seated(Cursor message) {
    message.take(3);  // The protocol and the capabilities.
    const uint8_t player = message.u8(), interval = message.u8(), epoch = message.u8();
    const bool resumed = message.u8();
    const uint16_t command = message.u16(), window = message.u16(), grace = message.u16();
    const uint8_t *token = message.take(detail::token_size);
    if (!message.ok() || player >= Rules::players || !interval) return false;

    const bool rejoined = resumed && !seated();
    if (rejoined) commands_.resume(command);
    if (!resumed && player_ != nobody) lose_seat();
    if (!rejoined || player != player_) {  // After a rejoin the old picture stays up.
      if (heading_.in_match()) commands_.drop_unsent();
      leave_room();
    }
    if (stopped_) return true;  // An event's handler has left.
    for (Player &each : players_) each.seated = false;
    enter(Link::Seated);
    player_ = player, interval_ = interval, epoch_ = epoch, window_ = window;
    grace_ms_ = grace * 100u;
    std::memcpy(token_, token, sizeof token_);
    has_update_ = lost_state_ = said_ready_ = false;
    code_ = Code::None, reason_[0] = 0;
    pieces_.clear();
    return true;
  }

  bool on_notice(Kind kind, Cursor notice) {
    const uint8_t number = notice.u8();
    const bool is_presence = kind == Kind::Presence;
    const bool away = is_presence && notice.u8(), ready = is_presence && notice.u8();
    if (!notice.ok() || number >= Rules::players) return false;
    Player &player = players_[number];
    player.seated = kind != Kind::Left, player.away = away, player.ready = ready;
    if (!is_presence) detail::copy_printable(notice.text(), player.name, sizeof player.name);
    return true;
  }

  bool on_piece(Cursor piece) {
    if (!pieces_.add(piece)) return false;
    if (!pieces_.complete()) return true;
    Cursor whole = pieces_.whole();
    return Kind(whole.u8()) == Kind::Update && on_update(whole);
  }

  bool on_update(Cursor update) {
    const uint8_t epoch = update.u8();
    Heading heading;
    heading.tick = update.u32();
    const uint16_t age = update.u16(), applied = update.u16();
    const uint16_t command = update.u16(), echo = update.u16();
    heading.match = update.u8(), heading.phase = Phase(update.u8());
    heading.detail = update.u8(), heading.flags = update.u8();
    if (!update.ok() || epoch != epoch_) return false;
    if (has_update_ && detail::ahead32(heading.tick, heading_.tick) <= 0) return false;

    const bool has_base = !age || (has_update_ && heading.tick - age == heading_.tick);
    const int unconfirmed = detail::ahead16(number_, applied);
    lost_state_ = !(has_base && unconfirmed >= 0 && heading.phase <= Phase::OpponentLeft &&
                    rebuild_state(update, age != 0));
    if (lost_state_) return false;

    const bool match_goes_on = heading.in_match() && heading.match == heading_.match;
    if (heading_.in_match() && !match_goes_on) commands_.drop_unsent();
    adopt(heading, detail::least(uint16_t(unconfirmed), uint16_t(number_ - settled_)));
    commands_.confirm(command);
    if (flag(detail::echoed)) figures_.round_trip_ms = uint16_t(now_ * 10 - echo) / 10u;
    return true;
  }

  /// Applies a delta, and decodes the result into `view_`. The base changes only if all is well.
  bool rebuild_state(Cursor delta, bool uses_base) {
    constexpr size_t size = State::wire_size;
    if (!detail::apply_delta(base_, uses_base ? size : 0, delta, rebuilt_, size)) return false;
    if (!decode(rebuilt_, view_)) return false;
    std::memcpy(base_, rebuilt_, size);
    return true;
  }

  /// Makes the state in `view_` the latest.
  void adopt(const Heading &heading, uint16_t unconfirmed) {
    const bool same_match = has_update_ && heading.match == heading_.match;
    const bool was_playing = same_match && playing();
    if (!has_update_) timeline_.restart();
    if (!same_match) timeline_.forget();
    heading_ = heading, has_update_ = true, settled_ = uint16_t(number_ - unconfirmed);
    timeline_.add(heading.tick, view_, interval_, flag(detail::resting), clock());
    const size_t replayed = playing() ? unconfirmed : 0;
    predictor_.reconcile(view_, player_, number_, replayed, was_playing && playing());
    wants_ready_ &= between_matches();
    figures_.unconfirmed = unconfirmed, figures_.snapshots++;
  }

  // -- The status

  bool flag(uint8_t which) const { return heading_.flags & which; }
  bool between_matches() const {
    return phase() == Phase::Waiting || phase() == Phase::OpponentLeft;
  }

  void prompt(const char *purpose) { words_ << "Press " << Rules::button << " " << purpose; }

  void describe_link() {
    if (reason_[0]) words_ << reason_ << "\n";
    if (stopped_) {
      prompt("to try again");
    } else if (code_ == Code::TryAgain) {
      words_ << "Trying again";
    } else if (player_ != nobody && !seated()) {
      words_ << "Rejoining";
    } else {
      words_ << (link_ == Link::Joining || seated() ? "Joining" : "Waiting for a computer");
    }
  }

  void describe_match() {
    if (between_matches()) {
      if (phase() == Phase::OpponentLeft) words_ << "A player left\n";
      if (Rules::min_players > 0 && !wants_ready_) return prompt("when ready");
      words_ << "Waiting for players";
    } else if (phase() == Phase::Over) {
      const int won = winner();
      if (won == nobody || won == player_) {
        words_ << (won == nobody ? "A draw\n" : "You win\n");
      } else {
        words_ << (players_[size_t(won)].seated ? players_[size_t(won)].name : "A rival");
        words_ << " wins\n";
      }
      const bool asked = flag(detail::others_voted);
      if (!flag(detail::voted)) return prompt(asked ? "to accept a rematch" : "for a rematch");
      words_ << "Waiting for a rematch";
    } else if (flag(detail::paused)) {
      words_ << "Paused: a player is away";
    } else if (phase() == Phase::Countdown) {
      const char seconds[] = {char('0' + detail::clamped((heading_.detail + 9) / 10, 1, 9)), 0};
      words_ << "Starting in " << seconds;
    } else if (bad_input_) {
      words_ << "The input is not valid";
    }
  }

  // The small members come first, where the processor's short instructions can reach them.
  Link link_ = Link::New;
  Code code_ = Code::None;
  bool stopped_ = false, greeted_ = false;
  bool has_update_ = false;  // Since the last Seated.
  bool lost_state_ = false, bad_input_ = false;
  bool wants_ready_ = false, said_ready_ = false;
  uint8_t epoch_ = 0, interval_ = 0;
  uint16_t window_ = 0;
  uint16_t number_ = 0;   // Of our latest input.
  uint16_t settled_ = 0;  // Inputs up to this one are confirmed, or went with a connection.
  int player_ = nobody;
  Heading heading_;

  uint32_t now_ = 0, heard_at_ = 0, sent_at_ = 0, drawn_at_ = 0, unseated_at_ = 0, grace_ms_ = 0;
  uint32_t ticked_at_ = 0;  // On `clock`.
  uint32_t drawn_moment_ = 0;
  uint32_t received_ = 0, reported_ = 0;  // Bytes of the pipe.

  Pipe pipe_;
  const char *name_, *room_;
  Figures figures_;
  uint8_t token_[detail::token_size]{};
  char reason_[120]{};
  detail::Words words_;
  std::array<Player, Rules::players> players_{};

  Input input_{};
  uint8_t input_bytes_[Input::wire_size]{};
  uint8_t base_[State::wire_size]{}, rebuilt_[State::wire_size]{};
  State view_{};
  detail::Assembler<detail::update_header + State::wire_size + 3> pieces_;
  detail::Commands<Rules> commands_;
  detail::Events<Rules> events_;
  detail::Timeline<Rules> timeline_;
  detail::Predictor<Rules> predictor_;
};

}  // namespace vgc
