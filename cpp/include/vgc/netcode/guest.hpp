// A guest of vgc-multiplayer's netcode. The rules run in Python on a computer; this sends it one
// player's inputs, and turns its snapshots into a state to draw.
// docs/reference/guest.md is the manual.
//
// It allocates nothing, throws nothing, reads no clock, and keeps no state on the stack. Messages
// are read and written a byte at a time, so their alignment never matters.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "basics.hpp"
#include "codec.hpp"
#include "predictor.hpp"
#include "protocol.hpp"
#include "queues.hpp"
#include "quit.hpp"
#include "rules.hpp"
#include "text.hpp"
#include "timeline.hpp"

namespace vgc {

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
    if (stage_ == Stage::Off || stage_ == Stage::Closing) return;
    set_time(now);
    Cursor message(data, size);
    const auto kind = Kind(message.u8());
    // Until a hello has come, any other message is left over from the previous connection.
    if (kind == Kind::Hello) {
      figures_.refused += !on_hello(message);
    } else if (stage_ == Stage::Joining || stage_ == Stage::Seated) {
      heard_at_ = now_;
      figures_.refused += !(message.ok() && on_message(kind, message));
      if (stage_ == Stage::Seated) received_ += uint32_t(detail::frame_header + size);
    }
  }

  /// Maintains the connection, runs the ticks that are due with this input, and delivers events.
  ///
  /// An input that Python would refuse counts as `Input{}`, and `status` says so.
  void update(uint32_t now, const Input &input) {
    set_time(now);
    static Guest *current;
    current = this;
    detail::watch_for_quit(detail::QuitWatcher::Guest, [] { current->quit(); });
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
    status_.clear();
    if (seated() && has_update_) {
      describe_match();
    } else {
      describe_link();
    }
    return status_.wrapped(Rules::columns);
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
    if (seated() && phase() == Phase::Over) send_kind(Kind::Rematch);
  }

  /// Gives up our seat at once, and stops.
  void leave() {
    if (stage_ == Stage::Joining || seated()) send_goodbye(Code::Left, "the console left");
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
    if (stage_ == Stage::Closing && (detail::is_console || pipe_.connected())) switch_off();
  }

  /// Starts again after `leave` or a refusal.
  void retry() {
    if (stopped_) stopped_ = false, reason_[0] = 0;
  }

  bool seated() const { return stage_ == Stage::Seated; }
  /// Whether it has left or been refused, and waits for `retry`.
  bool stopped() const { return stopped_; }
  /// Why the last connection was ended, until we are seated again.
  Code code() const { return code_; }
  /// Our number, from 0, or `nobody`.
  int player() const { return player_; }
  const std::array<Player, Rules::players> &players() const { return players_; }
  Phase phase() const { return header_.phase; }
  /// Whether inputs move anything: the match is on, we are linked, and it is not paused.
  bool playing() const {
    return seated() && has_update_ && phase() == Phase::Playing && !flag(detail::paused);
  }
  /// Milliseconds until play starts during the countdown, and otherwise 0.
  uint32_t countdown() const { return phase() == Phase::Countdown ? header_.detail * 100u : 0; }
  /// Who won, or `nobody` for a draw or a match that is not over.
  int winner() const {
    return phase() == Phase::Over && header_.detail < Rules::players ? header_.detail : nobody;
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

  enum class Stage : uint8_t {
    New,       // Multiplayer has yet to be enabled.
    Off,       // We disabled it, to hang up.
    Looking,   // It is enabled, with no peer.
    Greeting,  // There is a peer, and no hello from it.
    Joining,   // We have asked for a seat.
    Seated,
    Closing,  // We will hang up at the next update: the SDK cannot while it delivers a message.
  };

  /// What an update says besides the state.
  struct UpdateHeader {
    uint32_t tick = 0;
    uint8_t match = 0;
    Phase phase = Phase::Waiting;
    uint8_t detail = 0, flags = 0;

    bool in_match() const { return phase == Phase::Countdown || phase == Phase::Playing; }
  };

  // -- Time

  /// The time that the SDK passes to `update` runs behind `now()`, so a step back is ignored.
  void set_time(uint32_t now) {
    if (stage_ == Stage::New || detail::ahead32(now, now_) > 0) now_ = now;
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

  void enter(Stage stage) {
    if (seated()) unseated_at_ = now_;
    stage_ = stage, heard_at_ = now_, greeted_ = false;
  }

  void switch_off() {
    enter(Stage::Off);
    pipe_.disable();
  }

  void watch_link() {
    if (stage_ == Stage::New) ticked_at_ = clock();
    if (stage_ == Stage::New && pipe_.connected()) {
      // An earlier game left it connected, and its peer may still be playing that game.
      switch_off();
    } else if (stage_ == Stage::New || stage_ == Stage::Off) {
      if (!stopped_ && (stage_ == Stage::New || since(heard_at_) >= detail::retry_ms)) {
        enter(Stage::Looking);
        pipe_.enable();
      }
    } else if (!pipe_.connected()) {
      enter(Stage::Looking);
    } else if (stage_ == Stage::Closing || stopped_) {
      switch_off();
    } else if (stage_ == Stage::Looking) {
      enter(Stage::Greeting);
    } else if (since(heard_at_) > detail::timeout_ms) {
      hang_up(Code::TimedOut, "The computer does not answer");
    } else if (stage_ == Stage::Greeting && !greeted_ && since(heard_at_) >= detail::retry_ms) {
      send_hello();  // The peer may be waiting for our hello, as we are for its own.
    }
    // The authority may take as long as a timeout to notice a cut, and counts from then.
    const bool too_late = since(unseated_at_) > grace_ms_ + detail::timeout_ms;
    // Once a Join has carried our token, only its answer can say whether the seat was kept.
    const bool is_asking = stage_ == Stage::Joining;
    if (player_ != nobody && !seated() && !is_asking && too_late) lose_seat();
  }

  void hang_up(Code code, const char *reason) {
    code_ = code;
    std::strcpy(reason_, reason);
    if (stage_ != Stage::New && stage_ != Stage::Off) enter(Stage::Closing);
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
    header_ = {};
    for (Player &player : players_) player.seated = false;
  }

  // -- Sending

  void send_kind(Kind kind) {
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
    join.u16(detail::largest_message).u16(Rules::window).u16(last_input_).u16(events_.newest());
    join.bytes(token_, sizeof token_).zeros(32).u32(0);  // No ticket, and no listed room.
    join.bytes(Rules::traits, sizeof Rules::traits).send(pipe_);
  }

  void send_goodbye(Code code, const char *reason) {
    uint8_t buffer[3 + sizeof reason_];
    Builder(buffer, Kind::Goodbye).text(reason, sizeof reason_).u8(uint8_t(code)).send(pipe_);
  }

  void tick() {
    predictor_.remember(++last_input_, input_);
    if (playing()) predictor_.apply(player_, input_);
  }

  void send_what_is_due(uint32_t new_inputs) {
    commands_.send_new(pipe_);
    if (wants_ready_ && !said_ready_) send_kind(Kind::Ready);
    said_ready_ = wants_ready_;
    const bool owed = received_ - reported_ >= window_ / 4u;
    if (new_inputs || owed || since(sent_at_) >= detail::heartbeat_ms) send_controls(new_inputs);
  }

  void send_controls(uint32_t new_inputs) {
    uint8_t buffer[18 + Input::wire_size];
    Builder controls(buffer, Kind::Controls);
    controls.u8(epoch_).u8(has_update_ * detail::has_seen | lost_state_ * detail::lost_state);
    controls.u16(last_input_).u16(header_.tick).u16(events_.newest()).u32(received_).u16(now_ * 10);
    if (new_inputs) {
      const bool on_screen = since(drawn_at_) < 250;
      controls.u8(new_inputs).u16(on_screen ? drawn_moment_ : header_.tick * 16);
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
    if (!hello.ok() || std::memcmp(magic, "VGCN", 4) != 0 || stage_ == Stage::New) return false;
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
      enter(Stage::Joining);
      last_settled_input_ = last_input_, received_ = reported_ = 0;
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
      if (header_.in_match()) commands_.drop_unsent();
      leave_room();
    }
    if (stopped_) return true;  // An event's handler has left.
    for (Player &each : players_) each.seated = false;
    enter(Stage::Seated);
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
    UpdateHeader header;
    header.tick = update.u32();
    const uint16_t age = update.u16(), applied = update.u16();
    const uint16_t command = update.u16(), echo = update.u16();
    header.match = update.u8(), header.phase = Phase(update.u8());
    header.detail = update.u8(), header.flags = update.u8();
    if (!update.ok() || epoch != epoch_) return false;
    if (has_update_ && detail::ahead32(header.tick, header_.tick) <= 0) return false;

    const bool has_base = !age || (has_update_ && header.tick - age == header_.tick);
    const int unconfirmed = detail::ahead16(last_input_, applied);
    lost_state_ = !(has_base && unconfirmed >= 0 && header.phase <= Phase::OpponentLeft &&
                    rebuild_state(update, age != 0));
    if (lost_state_) return false;

    const bool match_goes_on = header.in_match() && header.match == header_.match;
    if (header_.in_match() && !match_goes_on) commands_.drop_unsent();
    adopt(header,
          detail::least(uint16_t(unconfirmed), uint16_t(last_input_ - last_settled_input_)));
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
  void adopt(const UpdateHeader &header, uint16_t unconfirmed) {
    const bool same_match = has_update_ && header.match == header_.match;
    const bool was_playing = same_match && playing();
    if (!has_update_) timeline_.restart();
    if (!same_match) timeline_.forget();
    header_ = header, has_update_ = true, last_settled_input_ = uint16_t(last_input_ - unconfirmed);
    timeline_.add(header.tick, view_, interval_, flag(detail::resting), clock());
    const size_t replayed = playing() ? unconfirmed : 0;
    predictor_.reconcile(view_, player_, last_input_, replayed, was_playing && playing());
    wants_ready_ &= between_matches();
    figures_.unconfirmed = unconfirmed, figures_.snapshots++;
  }

  // -- The status

  bool flag(uint8_t which) const { return header_.flags & which; }
  bool between_matches() const {
    return phase() == Phase::Waiting || phase() == Phase::OpponentLeft;
  }

  void prompt(const char *purpose) { status_ << "Press " << Rules::button << " " << purpose; }

  void describe_link() {
    if (reason_[0]) status_ << reason_ << "\n";
    if (stopped_) {
      prompt("to try again");
    } else if (code_ == Code::TryAgain) {
      status_ << "Trying again";
    } else if (player_ != nobody && !seated()) {
      status_ << "Rejoining";
    } else {
      status_ << (stage_ == Stage::Joining || seated() ? "Joining" : "Waiting for a computer");
    }
  }

  void describe_match() {
    if (between_matches()) {
      if (phase() == Phase::OpponentLeft) status_ << "A player left\n";
      if (Rules::min_players > 0 && !wants_ready_) return prompt("when ready");
      status_ << "Waiting for players";
    } else if (phase() == Phase::Over) {
      const int won = winner();
      if (won == nobody || won == player_) {
        status_ << (won == nobody ? "A draw\n" : "You win\n");
      } else {
        status_ << (players_[size_t(won)].seated ? players_[size_t(won)].name : "A rival");
        status_ << " wins\n";
      }
      const bool asked = flag(detail::others_voted);
      if (!flag(detail::voted)) return prompt(asked ? "to accept a rematch" : "for a rematch");
      status_ << "Waiting for a rematch";
    } else if (flag(detail::paused)) {
      status_ << "Paused: a player is away";
    } else if (phase() == Phase::Countdown) {
      const char seconds[] = {char('0' + detail::clamped((header_.detail + 9) / 10, 1, 9)), 0};
      status_ << "Starting in " << seconds;
    } else if (bad_input_) {
      status_ << "The input is not valid";
    }
  }

  // The small members come first, where the processor's short instructions can reach them.
  Stage stage_ = Stage::New;
  Code code_ = Code::None;
  bool stopped_ = false, greeted_ = false;
  bool has_update_ = false;  // An Update has come since the last Seated.
  bool lost_state_ = false, bad_input_ = false;
  bool wants_ready_ = false, said_ready_ = false;
  uint8_t epoch_ = 0, interval_ = 0;
  uint16_t window_ = 0;
  uint16_t last_input_ = 0;          // The number of our latest input.
  uint16_t last_settled_input_ = 0;  // Up to this, inputs are confirmed or lost in a cut.
  int player_ = nobody;
  UpdateHeader header_;

  uint32_t now_ = 0, heard_at_ = 0, sent_at_ = 0, drawn_at_ = 0, unseated_at_ = 0, grace_ms_ = 0;
  uint32_t ticked_at_ = 0;  // In the units of `clock`.
  uint32_t drawn_moment_ = 0;
  uint32_t received_ = 0, reported_ = 0;  // Bytes of the pipe.

  Pipe pipe_;
  const char *name_, *room_;
  Figures figures_;
  uint8_t token_[detail::token_size]{};
  char reason_[120]{};
  detail::TextBuffer status_;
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
