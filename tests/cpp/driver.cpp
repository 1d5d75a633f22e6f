// Puts vgc_guest.hpp under a test's control: `driver pong` or `driver bazaar`.
//
// Each line of input is a verb, a number and up to two runs of hex. The answer is one line of
// `key=value` words, among which are the guest's calls to the pipe and its events.
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "bazaar_2.hpp"
#include "pong.hpp"

void (*blit::on_quit)() = nullptr;

namespace bazaar = games::bazaar_2;
namespace pong = games::pong;

static_assert(bazaar::SPEED == 0.25f && bazaar::EOF_ == -1 && bazaar::MASK == 0xFFFFFFFF);
static_assert(bazaar::LOWEST == INT64_MIN && bazaar::STALLS[0][1] == 2.5f);
static_assert(bazaar::FAVOURITE == bazaar::Ware::NULL_ && int(bazaar::Weather::FROST) == -300);
static_assert(bazaar::Input{}.gear == 1 && bazaar::Ware::old == bazaar::Ware::new_);
static_assert(!bazaar::Odds{}.float_ && bazaar::Odds{}.home.x == 1.5f && bazaar::MIXED[0] == 2);

namespace {

/// Exactly as large as its contents, so that the sanitizer sees any read past them.
struct Bytes {
  explicit Bytes(const char *hex) : size(std::strlen(hex) / 2), data(new uint8_t[size]) {
    auto digit = [](char c) { return c <= '9' ? c - '0' : c - 'a' + 10; };
    for (size_t i = 0; i < size; i++)
      data[i] = uint8_t(digit(hex[2 * i]) << 4 | digit(hex[2 * i + 1]));
  }

  size_t size;
  std::unique_ptr<uint8_t[]> data;
};

void print(const char *key, const void *data, size_t size) {
  std::printf(" %s=", key);
  for (size_t i = 0; i < size; i++) std::printf("%02x", static_cast<const uint8_t *>(data)[i]);
}

template <class T>
void print(const char *key, const T *value) {
  uint8_t bytes[T::wire_size];
  if (value && vgc::encode(*value, bytes)) print(key, bytes, sizeof bytes);
}

template <class T>
T read(const Bytes &bytes) {
  T value;
  if (bytes.size != T::wire_size || !vgc::decode(bytes.data.get(), value)) std::abort();
  return value;
}

bool connected = false;
const vgc::Pipe fake_pipe = {[] { return connected; }, [] { std::printf(" enable=1"); },
                             [] { std::printf(" enable=0"); },
                             [](const uint8_t *data, uint16_t size) { print("send", data, size); }};

struct Pong : pong::Rules {
  static pong::Paddle *avatar(State &state, int player) { return &state.paddles[size_t(player)]; }

  static void move(State &state, int player, const Input &input) {
    float &y = avatar(state, player)->y;
    y = vgc::detail::clamped<float>(y + pong::PADDLE_SPEED * input.move, 26, 118);
  }
};

struct Bazaar : bazaar::Rules {
  static bazaar::Spot *avatar(State &state, int player) {
    for (auto &trader : state.traders) {
      if (trader.id == player) return &trader.Spot_;
    }
    return nullptr;
  }

  static void move(State &state, int player, const Input &input) {
    avatar(state, player)->x += bazaar::SPEED * input.dx * input.gear;
  }

  using Rules::on_event;
  static void on_event(const bazaar::Sold &sold) { std::printf(" sold=%d", sold.amount); }
};

/// The value in vectors.json, set field by field.
bazaar::State golden_state() {
  bazaar::State state;
  bazaar::Odds &odds = state.odds;
  odds.float_2 = -3, odds.float_ = true, odds.narrow = bazaar::Ware::epee;
  odds.wide = bazaar::Ware::NULL_, odds.huge = UINT64_MAX - 1, odds.signed_ = INT64_MIN / 2;
  odds.name = {"abcde"}, odds.grid = {{{1, -2}, {3, 4}}};
  odds.either.set_int_(-5);
  state.traders.push_back({2, {-1.25f, 1000}, {1, {0.5f}}});
  state.noise.push_back(0xBEEF);
  state.total = 7;
  return state;
}

/// Verbs that need no guest.
bool try_pure(const char *verb, uint32_t number, const Bytes &first, const Bytes &second) {
  static bazaar::State state;
  if (!std::strcmp(verb, "golden")) {
    print("state", &(state = golden_state()));
    print("title", bazaar::TITLE, std::strlen(bazaar::TITLE));
    int16_t member = 0;
    if (state.odds.either.get_int_(member)) std::printf(" member=%d", member);
  } else if (!std::strcmp(verb, "decode")) {
    if (vgc::decode(first.data.get(), state)) print("state", &state);
  } else if (!std::strcmp(verb, "blend")) {
    state = read<bazaar::State>(first);
    vgc::Blend{float(number) / 4, Bazaar::leap}.field(state, read<bazaar::State>(second));
    print("state", &state);
  } else if (!std::strcmp(verb, "delta")) {
    const std::unique_ptr<uint8_t[]> made(new uint8_t[number]);
    const vgc::detail::Cursor delta(second.data.get(), second.size);
    if (vgc::detail::apply_delta(first.data.get(), first.size, delta, made.get(), number)) {
      print("state", made.get(), number);
    }
  } else {
    return false;
  }
  return true;
}

template <class Guest>
void report(Guest &guest, uint32_t now) {
  print("view", guest.view(now));
  print("state", guest.state());
  print("predicted", guest.predicted());
  print("status", guest.status(), std::strlen(guest.status()));
  for (const vgc::Player &player : guest.players()) {
    if (!player.seated) continue;
    print("names", player.name, std::strlen(player.name));
    std::printf(" away=%d ready=%d", player.away, player.ready);
  }
  const vgc::Figures &figures = guest.figures();
  std::printf(" player=%d seated=%d stopped=%d code=%d phase=%d winner=%d", guest.player(),
              guest.seated(), guest.stopped(), int(guest.code()), int(guest.phase()),
              guest.winner());
  std::printf(" round_trip=%u unconfirmed=%u snapshots=%u refused=%u lost_commands=%u",
              figures.round_trip_ms, figures.unconfirmed, figures.snapshots, figures.refused,
              figures.lost_commands);
}

template <class Rules>
void serve() {
  static vgc::Guest<Rules> guest(fake_pipe, "ada");
  char *line = nullptr;
  for (size_t capacity = 0; getline(&line, &capacity, stdin) > 0; std::fflush(stdout)) {
    char *rest = line;
    auto word = [&] { return strsep(&rest, " \n"); };
    const char *verb = word();
    const auto number = uint32_t(std::strtoul(word(), nullptr, 10));
    const Bytes first(word()), second(word());
    auto is = [&](const char *name) { return !std::strcmp(verb, name); };
    if (is("link")) {
      connected = number;
    } else if (is("receive")) {
      guest.receive(first.data.get(), uint16_t(first.size), number);
    } else if (is("update")) {
      typename Rules::Input input;
      vgc::decode(first.data.get(), input);  // It may be one that is not valid.
      guest.update(number, input);
    } else if (is("report")) {
      report(guest, number);
    } else if (is("confirm")) {
      guest.confirm();
    } else if (is("leave")) {
      guest.leave();
    } else if (is("set_on_quit")) {  // With 1, the game's handler calls the one that it replaces.
      static void (*replaced)();
      replaced = number ? blit::on_quit : nullptr;
      blit::on_quit = [] {
        std::printf(" saved=1");
        if (replaced) replaced();
      };
    } else if (is("quit")) {
      blit::on_quit();
    } else if (is("command")) {
      if constexpr (std::is_same_v<Rules, Bazaar>) {
        const auto value = uint16_t(first.size == 2 ? first.data[0] | first.data[1] << 8 : 0);
        std::printf(" queued=%d", number == 0   ? guest.command(bazaar::Buy{value})
                                  : number == 1 ? guest.command(bazaar::Storm{value})
                                  : number == 2 ? guest.command(bazaar::Flood{value})
                                                : guest.command(bazaar::End{}));
      }
    } else if (!try_pure(verb, number, first, second)) {
      std::abort();
    }
    std::printf("\n");
  }
  std::free(line);
}

}  // namespace

int main(int, char **words) { std::strcmp(words[1], "pong") ? serve<Bazaar>() : serve<Pong>(); }
