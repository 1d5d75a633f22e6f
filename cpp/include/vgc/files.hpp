// Levels and saves of any size, for `vgc put` and `vgc get`. docs/guide/files.md is the guide.
//
//   vgc::Files files;
//   uint8_t incoming[65536];
//
//   void load(const char *name, const uint8_t *data, size_t size) { ... }
//   void init() {
//     files.accept("level.bin", incoming, sizeof incoming, load);
//     files.offer("save", &save, sizeof save);
//     files.begin();
//   }
//   void update(uint32_t) { files.update(); }
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "files/protocol.hpp"
#include "port.hpp"

namespace vgc {

/// Lets the other side fill or read the buffers that the game has named, and nothing else. It only
/// answers: the PC sets the pace, and one answer does a small, fixed amount of work.
///
/// A name and its buffer must last until `remove`. Whoever the game links to can use them, so leave
/// this out of a published build.
class Files final : public port::Service {
 public:
  /// Gets a file that has arrived whole. It is called between updates, as `message_received` is.
  using Arrived = void (*)(const char *name, const uint8_t *data, size_t size);

  static constexpr size_t max_names = 16;

  Files() : Service(port::ServiceId::Files) {}

  /// Lets the PC fill `buffer` with up to `capacity` bytes. They are written as they come, and a
  /// transfer may be cut, so trust the buffer only in `arrived`. False if there are too many names.
  bool accept(const char *name, void *buffer, size_t capacity, Arrived arrived) {
    File *file = find_or_add(name);
    if (file == nullptr) return false;
    if (current_ == file && is_putting_) current_ = nullptr;
    file->buffer = static_cast<uint8_t *>(buffer);
    file->capacity = capacity;
    file->arrived = arrived;
    return true;
  }

  /// Lets the PC read `size` bytes at `data`. Call it again if either changes. If `data` is also
  /// this name's buffer, a file that arrives sets the size. False if there are too many names.
  bool offer(const char *name, const void *data, size_t size) {
    File *file = find_or_add(name);
    if (file == nullptr) return false;
    file->data = static_cast<const uint8_t *>(data);
    file->size = size;
    file->is_offered = true;
    return true;
  }

  /// Forgets a name, and ends any transfer of it.
  void remove(const char *name) {
    if (File *file = find(name, std::strlen(name))) {
      if (current_ == file) current_ = nullptr;
      *file = {};
    }
  }

  /// Enables multiplayer, and starts answering.
  void begin() { open(); }
  /// Starts answering, in a game that calls `enable_multiplayer` itself.
  void attach() { open(false); }

  /// Stops answering, and undoes `begin`.
  void end() {
    current_ = nullptr;
    close();
  }

  /// Call once in each of the game's updates. Never blocks.
  void update() { poll(); }  // NOLINT(readability-convert-member-functions-to-static)

 private:
  using Kind = file_protocol::Kind;
  using Problem = file_protocol::Problem;
  using Request = file_protocol::Request;
  using Answer = file_protocol::Answer;

  struct File {
    const char *name;
    uint8_t *buffer;
    size_t capacity;
    Arrived arrived;
    const uint8_t *data;
    size_t size;
    bool is_offered;
    /// A put has written to the buffer, and has not ended well.
    bool is_spoilt;
  };

  void receive(uint8_t kind, const uint8_t *message, size_t size) override {
    if (kind >= file_protocol::first_answer || size < file_protocol::header_size) return;
    const Request request(message, size);
    switch (static_cast<Kind>(kind)) {
      case Kind::Put:
        return start_put(request);
      case Kind::Piece:
        return take_piece(request);
      case Kind::Get:
        return start_get(request);
      case Kind::Read:
      case Kind::Check:
        return continue_get(static_cast<Kind>(kind), request);
      default:
        return refuse(request, Problem::NotUnderstood);
    }
  }

  void start_put(const Request &request) {
    if (request.tail_size < 4) return refuse(request, Problem::NotUnderstood);
    File *file = find(request.tail + 4, request.tail_size - 4);
    if (file == nullptr || file->buffer == nullptr) return refuse_name(request, true);
    if (request.number > file->capacity) return refuse(request, Problem::TooLarge, file->capacity);
    start(file, request, request.number, true);
    // The CRC covers the name, since a frame that was cut short may have become another file's.
    crc_ = port::crc32(0, request.tail + 4, request.tail_size - 4);
    expected_crc_ = file_protocol::read_word(request.tail);
    acknowledge(request);
  }

  void take_piece(const Request &request) {
    if (!is_current(request, true)) return refuse(request, Problem::Interrupted);
    if (request.number != received_ || request.tail_size > size_ - received_) {
      current_ = nullptr;
      return refuse(request, Problem::Damaged);
    }
    current_->is_spoilt = true;
    std::memcpy(current_->buffer + received_, request.tail, request.tail_size);
    crc_ = port::crc32(crc_, request.tail, request.tail_size);
    received_ += request.tail_size;
    acknowledge(request);
  }

  /// Says how much has come. That is the whole size only if the file is whole.
  void acknowledge(const Request &request) {
    if (received_ < size_) return Answer(Kind::Taken, request, received_).send();
    File &file = *current_;
    current_ = nullptr;
    if (crc_ != expected_crc_) return refuse(request, Problem::Damaged);
    file.is_spoilt = false;
    if (file.data == file.buffer) file.size = size_;
    Answer(Kind::Taken, request, size_).send();
    if (file.arrived != nullptr) file.arrived(file.name, file.buffer, size_);
  }

  void start_get(const Request &request) {
    File *file = find(request.tail, request.tail_size);
    if (file == nullptr || !file->is_offered) return refuse_name(request, false);
    if (file->is_spoilt && file->data == file->buffer) return refuse(request, Problem::Incomplete);
    start(file, request, file->size, false);
    Answer(Kind::Size, request, size_).send();
  }

  void continue_get(Kind kind, const Request &request) {
    if (!is_current(request, false)) return refuse(request, Problem::Interrupted);
    if (current_->size != size_) return refuse(request, Problem::Changed);
    const size_t offset = request.number;
    if (offset >= size_ || (kind == Kind::Check && request.tail_size < 4)) {
      return refuse(request, Problem::NotUnderstood);
    }
    const size_t most = kind == Kind::Read ? file_protocol::piece_size : file_protocol::check_size;
    const size_t count = size_ - offset < most ? size_ - offset : most;
    const uint8_t *data = current_->data + offset;
    if (kind == Kind::Read) return Answer(Kind::Data, request, offset).add(data, count).send();
    const uint32_t crc = port::crc32(file_protocol::read_word(request.tail), data, count);
    Answer(Kind::Sum, request, offset + count).add_word(crc).send();
  }

  void start(File *file, const Request &request, size_t size, bool is_putting) {
    current_ = file;
    id_ = request.id;
    is_putting_ = is_putting;
    size_ = size;
    received_ = 0;
  }

  [[nodiscard]] bool is_current(const Request &request, bool is_putting) const {
    return current_ != nullptr && request.id == id_ && is_putting == is_putting_;
  }

  static void refuse(const Request &request, Problem problem, size_t number = 0) {
    Answer(Kind::Refusal, request, number).add(&problem, 1).send();
  }

  /// Lists the names that would have done.
  void refuse_name(const Request &request, bool is_putting) const {
    const Problem problem = Problem::UnknownName;
    Answer answer(Kind::Refusal, request, 0);
    answer.add(&problem, 1);
    for (const File &file : files_) {
      if (is_putting ? file.buffer != nullptr : file.is_offered) {
        answer.add(file.name, std::strlen(file.name) + 1);
      }
    }
    answer.send();
  }

  File *find(const void *name, size_t size) {
    for (File &file : files_) {
      if (file.name == nullptr || std::strlen(file.name) != size) continue;
      if (std::memcmp(file.name, name, size) == 0) return &file;
    }
    return nullptr;
  }

  File *find_or_add(const char *name) {
    if (File *file = find(name, std::strlen(name))) return file;
    for (File &file : files_) {
      if (file.name == nullptr) {
        file.name = name;
        return &file;
      }
    }
    blit::debugf("vgc::Files has no room for the name %s\n", name);
    return nullptr;
  }

  File files_[max_names] = {};

  // The one transfer that is going on. A new one takes its place.
  File *current_ = nullptr;
  size_t size_ = 0, received_ = 0;
  uint32_t crc_ = 0, expected_crc_ = 0;
  uint16_t id_ = 0;
  bool is_putting_ = false;
};

}  // namespace vgc
