// The few functions of the C and C++ libraries that our .blit files call. Debian's builds of the
// real ones take 2 GB. Memory is never freed, and formats have no floats.
#include <cstdarg>
#include <cstddef>
#include <cstdint>

extern "C" {

extern char heap_start[], heap_end[];
void *__dso_handle;

[[noreturn]] void abort() {
  for (;;) asm volatile("bkpt");
}

// As in the Pico SDK, the complaint is an argument on the stack when the processor stops.
[[noreturn, gnu::noinline]] void panic(const char *complaint) {
  [[maybe_unused]] const char *volatile kept = complaint;
  abort();
}

void *malloc(size_t size) {
  static char *next = heap_start;
  if (size + 16 > size_t(heap_end - next) || size > 1 << 20) panic("Out of memory");
  char *block = next + 8;
  next = block + (size + 7) / 8 * 8;
  *next = 0;  // Where newlib writes the size of what is left.
  return block;
}

void *memmove(void *to, const void *from, size_t size) {
  auto *target = static_cast<char *>(to);
  const auto *source = static_cast<const char *>(from);
  if (target < source) {
    for (size_t i = 0; i < size; i++) target[i] = source[i];
  } else {
    while (size--) target[size] = source[size];
  }
  return to;
}

void *memcpy(void *to, const void *from, size_t size) { return memmove(to, from, size); }

void *memset(void *to, int value, size_t size) {
  while (size--) static_cast<char *>(to)[size] = char(value);
  return to;
}

int memcmp(const void *a, const void *b, size_t size) {
  for (size_t i = 0; i < size; i++) {
    const int difference = static_cast<const uint8_t *>(a)[i] - static_cast<const uint8_t *>(b)[i];
    if (difference) return difference;
  }
  return 0;
}

size_t strlen(const char *text) {
  size_t size = 0;
  while (text[size]) size++;
  return size;
}

int strcmp(const char *a, const char *b) { return memcmp(a, b, strlen(a) + 1); }

int vsnprintf(char *to, size_t room, const char *format, va_list arguments) {
  size_t size = 0;
  const auto put = [&](char letter) {
    if (++size < room) to[size - 1] = letter;
  };
  const auto read_number = [&] {
    if (*format == '*') return format++, va_arg(arguments, int);
    int number = 0;
    while (*format >= '0' && *format <= '9') number = number * 10 + *format++ - '0';
    return number;
  };
  for (; *format; format++) {
    if (*format != '%' || *++format == '%') {
      put(*format);
      continue;
    }
    const char padding = *format == '0' ? '0' : ' ';
    int width = read_number(), longest = *format == '.' ? (format++, read_number()) : -1;
    while (*format == 'l' || *format == 'z') format++;
    if (*format == 's') {
      for (auto text = va_arg(arguments, const char *); longest-- && *text;) put(*text++);
      continue;
    }
    uint32_t value = va_arg(arguments, uint32_t);
    if (*format == 'c') {
      put(char(value));
      continue;
    }
    if (*format == 'd' && int32_t(value) < 0) put('-'), value = -value;
    const uint32_t base = *format == 'x' ? 16 : 10;
    char digits[10];
    int count = 0;
    do digits[count++] = "0123456789abcdef"[value % base];
    while (value /= base);
    while (width-- > count) put(padding);
    while (count) put(digits[--count]);
  }
  if (room) to[size < room ? size : room - 1] = 0;
  return int(size);
}

int snprintf(char *to, size_t room, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int size = vsnprintf(to, room, format, arguments);
  va_end(arguments);
  return size;
}

int __aeabi_atexit(void *, void (*)(void *), void *) { return 0; }
void __cxa_pure_virtual() { abort(); }
}

void *operator new(size_t size) { return malloc(size); }
void *operator new[](size_t size) { return malloc(size); }
void operator delete(void *) noexcept {}
void operator delete[](void *) noexcept {}
void operator delete(void *, size_t) noexcept {}
void operator delete[](void *, size_t) noexcept {}

namespace std {
void __throw_length_error(const char *) { abort(); }
void __throw_bad_alloc() { abort(); }
void __throw_bad_array_new_length() { abort(); }
void __throw_bad_function_call() { abort(); }
}  // namespace std
