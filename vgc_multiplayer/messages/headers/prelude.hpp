// Stands in for the standard library, so that no compiler's headers are needed. It is read before
// every header, since an include that is missing here would often have brought these names in.

typedef __INT8_TYPE__ int8_t, int_least8_t;
typedef __UINT8_TYPE__ uint8_t, uint_least8_t;
typedef __INT16_TYPE__ int16_t, int_least16_t;
typedef __UINT16_TYPE__ uint16_t, uint_least16_t;
typedef __INT32_TYPE__ int32_t, int_least32_t;
typedef __UINT32_TYPE__ uint32_t, uint_least32_t;
typedef __INT64_TYPE__ int64_t, int_least64_t, int_fast64_t, intmax_t;
typedef __UINT64_TYPE__ uint64_t, uint_least64_t, uint_fast64_t, uintmax_t;
typedef __INTPTR_TYPE__ intptr_t;
typedef __UINTPTR_TYPE__ uintptr_t;
typedef __PTRDIFF_TYPE__ ptrdiff_t, ssize_t;
typedef __SIZE_TYPE__ size_t;
typedef __INT64_TYPE__ time_t;

// The C library chooses these, and clang's own idea of them matches none of them.
#if defined(__arm__)
typedef int int_fast8_t, int_fast16_t, int_fast32_t;
typedef unsigned uint_fast8_t, uint_fast16_t, uint_fast32_t;
#else
typedef int8_t int_fast8_t;
typedef uint8_t uint_fast8_t;
typedef long int_fast16_t, int_fast32_t;
typedef unsigned long uint_fast16_t, uint_fast32_t;
#endif

// The SDK's headers take these from pico.h, which is in another repository.
#ifdef PICO_BUILD
#define __not_in_flash_func(name) name
#define __no_inline_not_in_flash_func(name) name
#endif

// From emscripten.h. The body of an EM_JS is JavaScript, which would not parse.
#ifdef __EMSCRIPTEN__
#define EMSCRIPTEN_KEEPALIVE
#define EM_JS(returns, name, parameters, ...) returns name parameters;
#define EM_ASYNC_JS EM_JS
#endif

#define CHAR_BIT 8
#define INT8_MIN (-128)
#define INT8_MAX 127
#define UINT8_MAX 255
#define INT16_MIN (-32768)
#define INT16_MAX 32767
#define UINT16_MAX 65535
#define INT32_MIN (-2147483647 - 1)
#define INT32_MAX 2147483647
#define UINT32_MAX 4294967295U
#define NULL nullptr
#define offsetof(type, member) __builtin_offsetof(type, member)

namespace std {
  using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t;
  using ::int_least8_t, ::int_least16_t, ::int_least32_t, ::int_least64_t;
  using ::uint_least8_t, ::uint_least16_t, ::uint_least32_t, ::uint_least64_t;
  using ::int_fast8_t, ::int_fast16_t, ::int_fast32_t, ::int_fast64_t;
  using ::uint_fast8_t, ::uint_fast16_t, ::uint_fast32_t, ::uint_fast64_t;
  using ::intmax_t, ::uintmax_t, ::intptr_t, ::uintptr_t, ::ptrdiff_t, ::size_t, ::time_t;

  enum class byte : unsigned char {};
  template <class _Item, size_t _Count> struct array { _Item _items[_Count]; };
  template <class _First, class _Second> struct pair {
    _First first;
    _Second second;
    template <class... _Values> constexpr pair(_Values...) {}
  };

  // Declared only so that a struct which holds one is refused by name.
  class string {};
  class string_view {};
  template <class...> class vector {};
  template <class...> class list {};
  template <class...> class deque {};
  template <class...> class queue {};
  template <class...> class stack {};
  template <class...> class unordered_set {};
  template <class...> class weak_ptr {};
  template <class...> class map {};
  template <class...> class set {};
  template <class...> class unordered_map {};
  template <class...> class function {};
  template <class...> class unique_ptr {};
  template <class...> class shared_ptr {};
  template <class...> class optional {};
  template <class...> class variant {};
  template <class...> class tuple {};
}
