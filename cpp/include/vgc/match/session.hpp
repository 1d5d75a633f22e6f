// What vgc::Match and vgc::Rollback share: meeting the other player, staying in touch, and running
// the ticks whose buttons are final.
//
// Nothing here relies on seeing a disconnect, which a game in the system menu does not. Lost
// messages show as a gap or a silence, and either is mended by a Hello from each side.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "../port.hpp"
#include "../tick.hpp"
#include "desync.hpp"
#include "journal.hpp"
#include "protocol.hpp"
#include "status.hpp"
#include "timeline.hpp"
#include "timing.hpp"

namespace vgc::lockstep {

class Session : public port::Service {
 public:
  /// Enables multiplayer and looks for the other player. During a match, it begins a new one.
  void begin() {
    open();
    look_again(MatchPhase::Looking);
    link_.heard = 0;
    ask();
  }

  /// Runs the same `play` with no link, as player 0. Player 1 presses nothing.
  void begin_alone() {
    end();
    look_again(MatchPhase::Playing);
    start(Mode::Alone, link_.nonce, blit::random());
    player_ = 0;
  }

  /// Says goodbye, and disables multiplayer. The other player still runs every tick that we ran,
  /// and compares their checks.
  void end() {
    if (is_linking() && blit::is_multiplayer_connected()) {
      say_goodbye();
      linger();
    }
    look_again(MatchPhase::Off);
    close();
  }

  /// 0 or 1, and different on the two sides. 0 before a match.
  [[nodiscard]] int me() const { return player_; }
  [[nodiscard]] MatchPhase phase() const { return status_.phase(); }
  /// Words for the screen. Empty during play.
  [[nodiscard]] const char *status() const { return status_.text(); }

  Session(const Session &) = delete;
  Session &operator=(const Session &) = delete;
  Session(Session &&) = delete;
  Session &operator=(Session &&) = delete;

 protected:
  Session(const char *game, uint32_t version) : Service(port::ServiceId::Match), version_(version) {
    game_ = hash_text(game);
    for (size_t i = 0; i < name_size && game[i] != '\0'; i++) name_[i] = game[i];
  }
  ~Session() = default;

  /// A match has begun: forget the last one.
  virtual void on_start() = 0;

  [[nodiscard]] const Timeline &timeline() const { return timeline_; }
  [[nodiscard]] bool is_running() const { return mode_ != Mode::None && !search_.has_begun(); }
  /// Whether ticks are due as soon as they are ready, because someone else sets the pace.
  [[nodiscard]] bool is_replay() const { return mode_ == Mode::Replay; }
  /// How many updates in a row have shown no new tick.
  [[nodiscard]] uint32_t idle_updates() const { return idle_updates_; }

  /// The first half of an update: records our buttons, unless `limit` ticks wait to be run, and
  /// sends what is due.
  void begin_update(const blit::ButtonState &buttons, uint32_t limit) {
    poll();
    loop_.update_began(blit::now());
    link_.buttons_seen = static_cast<uint8_t>(link_.buttons_seen + buttons.state);
    if (is_running()) record(buttons, limit);
    if (is_linking()) keep_in_touch();
  }

  /// The second half, given whether the game has moved on.
  void end_update(bool moved) {
    loop_.update_ended(blit::now());
    if (mode_ == Mode::None || phase() == MatchPhase::Desync) return;
    if (link_.has_left && (timeline_.run() == timeline_.received() || !is_running())) {
      answer_goodbye();
    } else if (moved) {
      idle_updates_ = 0;
    } else if (idle_updates_ < updates_before_waiting) {
      idle_updates_++;
    } else if (phase() == MatchPhase::Playing) {
      status_.set(MatchPhase::Waiting);
    }
  }

  /// Runs the next tick for good, if it is ready. Its checks are left in `row`.
  template <class Play>
  bool confirm(Play &&play, Row &row) {
    if (!may_confirm()) return false;
    const uint8_t match = match_count_;
    Tick tick;
    prepare(tick, timeline_.run(), &row);
    play(tick);
    if (match != match_count_) return false;  // `play` called `end` or `begin`.
    journal_.add(timeline_.run(), row);
    timeline_.advance(journal_);
    return true;
  }

  template <class Play>
  bool confirm(Play &&play) {
    Row row;
    return confirm(play, row);
  }

  /// Runs a recorded tick that will be run again. False if that ended the match.
  template <class Play>
  bool predict(Play &&play, uint32_t number, Row *row = nullptr) {
    const uint8_t match = match_count_;
    Tick tick;
    prepare(tick, number, row);
    tick.confirmed = false;
    play(tick);
    return match == match_count_;
  }

  /// Stops a match that is played alone, because of a column or, with `columns`, the state.
  void stop_at(uint32_t tick, size_t column) {
    search_.begin(tick);
    status_.set_desync(tick, column < columns ? journal_.name(column) : "the state");
  }

 private:
  enum class Mode : uint8_t { None, Alone, Linked, Replay };

  static constexpr uint8_t updates_before_waiting = 25;
  // Hellos that get no answer slow down, since a paused player may not be reading them.
  static constexpr uint32_t first_retry_ms = 500, retry_doublings = 2;

  struct Link {
    uint32_t nonce = 0;                          // Ours. It changes whenever we give up a match.
    uint32_t heard = 0;                          // Theirs, from their last Hello.
    uint32_t greeted_at = 0;                     // When we last sent a Hello.
    uint32_t last_ticks = 0, last_checksum = 0;  // From their Goodbye.
    uint8_t buttons_seen = 0;                    // A sum of those in every update.
    uint8_t retries = 0;
    uint8_t updates_since_send = UINT8_MAX;
    bool was_connected = false;
    bool in_touch = false;  // No message has been lost since their last Hello, as far as we know.
    bool owes_hello = false, wants_answer = false, has_left = false;
  };

  [[nodiscard]] bool is_linking() const {
    return phase() != MatchPhase::Off && mode_ != Mode::Alone;
  }

  /// Starts the CRC of a match's messages, so that those of another match are refused.
  [[nodiscard]] uint32_t key() const { return link_.nonce ^ link_.heard; }

  void look_again(MatchPhase new_phase) {
    // Two simulated consoles can have the same `blit::random`, so what else may differ is mixed in.
    const uint32_t history = hash_word(link_.nonce + link_.greeted_at, link_.buttons_seen);
    link_.nonce = std::max<uint32_t>(hash_word(history + blit::now(), blit::random()), 1);
    link_.has_left = false;
    mode_ = Mode::None;
    player_ = 0;
    match_count_++;
    search_ = {};
    status_.set(new_phase);
  }

  void start(Mode mode, uint32_t ours, uint32_t theirs) {
    mode_ = mode;
    player_ = ours < theirs ? 0 : 1;
    seed_ = uint64_t{std::min(ours, theirs)} << 32U | std::max(ours, theirs);
    idle_updates_ = 0;
    timeline_ = {};
    journal_.clear();
    on_start();
  }

  void record(const blit::ButtonState &buttons, uint32_t limit) {
    if (is_replay()) return timeline_.record_replayed();
    timeline_.watch(buttons);
    timeline_.record(limit);
    if (mode_ == Mode::Alone) return timeline_.receive_nothing();
    if (timeline_.clock.take_extra_tick()) timeline_.record(limit);
    if (idle_updates_ == 0) {
      timeline_.clock.measure(static_cast<int32_t>(timeline_.recorded() - timeline_.received()));
    }
  }

  bool may_confirm() {
    if (!is_running() || timeline_.ready() == 0) return false;
    if (mode_ != Mode::Linked || timeline_.agrees()) return true;
    search_.begin(timeline_.run() - Journal::rows);
    return false;
  }

  void prepare(Tick &tick, uint32_t number, Row *row) {
    for (int player = 0; player < 2; player++) {
      const auto held = [&](uint32_t at) {
        return player == player_ ? timeline_.ours(at) : timeline_.theirs(at);
      };
      const uint32_t now = held(number);
      const uint32_t before = number == 0 ? 0 : held(number - 1);
      tick.buttons[player].state = now;
      tick.buttons[player].pressed = now & ~before;
      tick.buttons[player].released = before & ~now;
    }
    tick.number = number;
    tick.time = number * tick_ms;
    tick.seed_ = seed_;
    tick.journal_ = &journal_;
    tick.row_ = row;
    status_.set(MatchPhase::Playing);
  }

  // ---- Sending ----------------------------------------------------------------------------------

  void ask() {
    link_.in_touch = false;
    link_.owes_hello = link_.wants_answer = true;
    link_.retries = 0;
  }

  void keep_in_touch() {
    const bool connected = blit::is_multiplayer_connected();
    if (connected != link_.was_connected) ask();
    link_.was_connected = connected;
    if (link_.updates_since_send < UINT8_MAX) link_.updates_since_send++;
    if (!connected || link_.updates_since_send < pace()) return;

    const bool settled = phase() == MatchPhase::Playing || phase() == MatchPhase::Desync;
    if (settled && link_.in_touch) {
      link_.retries = 0;
    } else if (blit::now() - link_.greeted_at >= first_retry_ms << link_.retries) {
      link_.owes_hello = link_.wants_answer = true;
      if (link_.retries < retry_doublings) link_.retries++;
    }
    if (send_one()) link_.updates_since_send = 0;
  }

  /// The ticks between our messages. A backlog at the other end shows as a long delay, so that
  /// slows them too, in case the other side has misjudged its own loop.
  [[nodiscard]] uint32_t pace() const {
    if (mode_ == Mode::None) return LoopMeter::unmeasured_pace;
    const uint32_t for_delay = is_replay() ? 0 : (timeline_.recorded() - timeline_.run()) / 6;
    return std::clamp<uint32_t>(std::max<uint32_t>(timeline_.their_pace, for_delay),
                                LoopMeter::fastest_pace, LoopMeter::slowest_pace);
  }

  bool send_one() {
    if (!link_.owes_hello) return mode_ != Mode::None && link_.in_touch && send_in_match();
    send_hello();
    return true;
  }

  /// Sends one message of buttons or about a desync, if any is owed.
  bool send_in_match() {
    if (!timeline_.has_unsent()) return search_.send(journal_, key());
    timeline_.send(key(), loop_.pace());
    return true;
  }

  /// Whether the other player has left, at a tick whose checksum we can work out.
  [[nodiscard]] bool has_last_checksum() const {
    return link_.has_left && timeline_.run() - link_.last_ticks <= window;
  }

  /// Sends all that is owed, and then a checksum of every tick, since those in Buttons trail. After
  /// their Goodbye it covers the same ticks as theirs, so that a tool can compare the two.
  void say_goodbye() {
    while (mode_ != Mode::None && send_in_match()) {
    }
    const uint32_t ticks = has_last_checksum() ? link_.last_ticks : timeline_.run();
    uint8_t buffer[port::heading_size + 12 + seal_size];
    Outgoing goodbye(buffer, kind::goodbye);
    goodbye.put(key(), 4);
    goodbye.put(ticks, 4);
    goodbye.put(timeline_.checksum(journal_, ticks), 4);
    goodbye.send(0);
  }

  /// Follows the other player out of the match. They are not there to trace a desync to its tick.
  void answer_goodbye() {
    if (blit::is_multiplayer_connected()) say_goodbye();
    const bool differs = search_.has_begun() ||
                         (has_last_checksum() &&
                          timeline_.checksum(journal_, link_.last_ticks) != link_.last_checksum);
    const uint8_t player = player_;
    look_again(MatchPhase::Left);
    player_ = player;  // The last picture stays on the screen.
    if (differs) status_.set(MatchPhase::Desync).add("Desync before ").add(link_.last_ticks);
  }

  void send_hello() {
    Hello hello;
    hello.flags = link_.wants_answer ? Hello::wants_answer : 0;
    hello.pace = loop_.pace();
    hello.nonce = link_.nonce;
    hello.echo = link_.heard;
    hello.game = game_;
    hello.version = version_;
    if (mode_ != Mode::None) {
      hello.flags |= Hello::has_started;
      hello.received = timeline_.received();
    }
    hello.send(name_);
    link_.owes_hello = link_.wants_answer = false;
    link_.greeted_at = blit::now();
  }

  // ---- Receiving. This only takes notes: `update` does the sending. -----------------------------

  void quit() final { end(); }

  void receive(uint8_t message_kind, const uint8_t *data, size_t size) final {
    const bool of_match = message_kind != kind::hello && message_kind != kind::goodbye;
    const uint32_t due = message_kind >= kind::buttons ? timeline_.received() : 0;
    Incoming message(data, size, of_match ? key() : 0, due);
    if (message_kind == kind::hello) {
      if (Hello hello; hello.read(message)) receive_hello(hello);
    } else if (message_kind == kind::goodbye) {
      if (message.take(4) != key() || mode_ == Mode::None) return;
      link_.last_ticks = message.take(4);
      link_.last_checksum = message.take(4);
      link_.has_left = message.ok();
    } else if (mode_ != Mode::None && link_.in_touch) {
      receive_in_match(message_kind, message);
    }
  }

  void receive_in_match(uint8_t message_kind, Incoming &message) {
    if (message_kind >= kind::buttons) {
      const bool has_both = (message_kind & kind::both_players) != 0;
      if (has_both != is_replay() || !timeline_.receive(message_kind, message)) ask();
    } else if (message_kind == kind::digests) {
      search_.receive_digests(message, journal_, timeline_.run());
    } else if (message_kind == kind::verdict) {
      char theirs[name_size + 1];
      const char *name = search_.receive_verdict(message, journal_, player_, theirs);
      if (name != nullptr) status_.set_desync(search_.tick(), name);
    }
  }

  void receive_hello(const Hello &hello) {
    if ((hello.flags & Hello::wants_answer) != 0) link_.owes_hello = true;
    const bool knows_us = hello.echo == link_.nonce;
    if (mode_ != Mode::None && knows_us && hello.nonce == link_.heard &&
        timeline_.rewind(hello.received)) {
      link_.in_touch = true;
      search_.send_again();
      return;
    }
    // Any other Hello is from someone who is not in our match. Equal nonces cannot pick a player 0.
    if (mode_ != Mode::None || hello.nonce == link_.nonce) {
      look_again(MatchPhase::Looking);
      link_.heard = 0;
      ask();
    }
    if (refuses(hello)) return;
    status_.set(MatchPhase::Looking);
    // A player who has buttons from our nonce is in a match that we have forgotten. Not echoing
    // theirs tells them so.
    const uint32_t heard = hello.received == 0 ? hello.nonce : 0;
    if (heard != link_.heard) ask();
    link_.heard = heard;
    if (heard != 0 && hello.echo == link_.nonce) start_with(hello);
  }

  bool refuses(const Hello &hello) {
    if (hello.game != game_) {
      status_.set(MatchPhase::Mismatch).add("They have another game");
    } else if (hello.version != version_) {
      status_.set(MatchPhase::Mismatch).add("Their version ").add(hello.version);
      status_.add(", ours ").add(version_);
    } else if (hello.oldest > newest_protocol || hello.newest < oldest_protocol) {
      status_.set(MatchPhase::Mismatch).add("Another version of vgc");
    } else {
      return false;
    }
    link_.heard = 0;
    return true;
  }

  void start_with(const Hello &hello) {
    const bool replay = (hello.flags & Hello::is_replay) != 0;
    start(replay ? Mode::Replay : Mode::Linked, replay ? hello.recorded_nonce : link_.nonce,
          hello.nonce);
    timeline_.their_pace = static_cast<uint8_t>(hello.pace);
    link_.in_touch = true;
    if ((hello.flags & Hello::has_started) == 0) {
      link_.owes_hello = true;
    } else {  // They started when our Hello reached them, half a round trip ago.
      timeline_.clock.start_behind((blit::now() - link_.greeted_at) / 2 / tick_ms);
    }
  }

  Mode mode_ = Mode::None;
  uint8_t player_ = 0, idle_updates_ = 0, match_count_ = 0;
  uint32_t game_ = 0, version_;
  uint64_t seed_ = 0;
  Link link_;
  LoopMeter loop_;
  DesyncSearch search_;
  Status status_;
  char name_[name_size + 1] = {};
  Timeline timeline_ = {};
  Journal journal_ = {};
};

}  // namespace vgc::lockstep
