// Remembers what the last ticks checked, so that a desync can be traced to a tick and a name.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "protocol.hpp"

namespace vgc::lockstep {

/// The checks of one run of one tick: a hash for each column, or 0 if nothing was checked there.
struct Row {
  uint32_t hashes[columns] = {};
};

/// A table of 16-bit digests, with a row for each recent tick and a column for each name.
class Journal {
 public:
  /// The checksum that comes with tick T covers the ticks before T - window, and the one before it
  /// agreed. So when it differs, the first tick that differed is in the oldest rows.
  static constexpr uint32_t rows = window + checksum_period;

  void clear() { std::memset(kept_for_, 0, sizeof kept_for_); }

  /// The column of this name. A new name gets the first one that no row in the table uses.
  size_t column_of(const char *name) {
    size_t column = named_columns;
    for (size_t i = named_columns; i-- > 0;) {
      if (kept_for_[i] == 0) {
        column = i;
      } else if (std::strncmp(names_[i], name, name_size) == 0) {
        kept_for_[i] = rows + 1;
        return i;
      }
    }
    if (column < named_columns) {
      size_t length = 0;
      for (; length < name_size && name[length] != '\0'; length++) {
        names_[column][length] = name[length];
      }
      names_[column][length] = '\0';
      kept_for_[column] = rows + 1;
    }
    return column;
  }

  void add(uint32_t tick, const Row &row) {
    for (size_t i = 0; i < columns; i++) {
      const uint32_t hash = row.hashes[i];
      const uint32_t digest = hash == 0 ? 0 : hash % 0xFFFFU + 1;
      digests_[tick % rows * columns + i] = static_cast<uint16_t>(digest);
    }
    for (uint8_t &ticks : kept_for_) {
      if (ticks > 0) ticks--;
    }
  }

  /// The rows of the `checksum_period` ticks from this multiple of it, one after another.
  [[nodiscard]] const uint16_t *period(uint32_t first_tick) const {
    return &digests_[first_tick % rows * columns];
  }

  [[nodiscard]] const char *name(size_t column) const {
    return column < named_columns ? names_[column] : "a 13th name";
  }

 private:
  // These have no initialisers, so that making a `Journal{}` is one memset.
  uint8_t kept_for_[named_columns];  // Ticks until the column is free for another name.
  char names_[named_columns][name_size + 1];
  uint16_t digests_[rows * columns];
};

}  // namespace vgc::lockstep
