// Blending the floats of two states, to draw a moment between them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "basics.hpp"
#include "types.hpp"

namespace vgc {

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

}  // namespace vgc
