// Prediction: showing our own inputs before the authority has confirmed them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "basics.hpp"
#include "blend.hpp"
#include "timeline.hpp"

namespace vgc::detail {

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

}  // namespace vgc::detail
