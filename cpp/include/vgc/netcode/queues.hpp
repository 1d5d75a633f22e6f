// The queues of commands and events, each of which is delivered once and in order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "basics.hpp"
#include "codec.hpp"
#include "protocol.hpp"
#include "rules.hpp"
#include "types.hpp"

namespace vgc::detail {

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

  /// On a new connection to the same seat, sends the commands after `number` again.
  void resume(uint16_t number) {
    confirm(number);
    sent_ = 0, held_ = true;
  }

  /// Discards the unsent commands of a match that has ended. The authority voids the rest.
  void drop_unsent() { kept_.keep_first(sent_); }

  /// Forgets the commands for a seat that has been lost. Returns how many there were.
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
    if (waiting_.full()) deliver_first();  // Deliver it early, so that no event is lost.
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

}  // namespace vgc::detail
