// Instrumented Rust copies memory through these, which gcc's ThreadSanitizer lacks before gcc 14.
#include <string.h>

void __tsan_read_range(void *start, size_t size);
void __tsan_write_range(void *start, size_t size);

void *__tsan_memmove(void *to, const void *from, size_t size) {
  __tsan_read_range((void *)from, size);
  __tsan_write_range(to, size);
  return memmove(to, from, size);
}

void *__tsan_memcpy(void *to, const void *from, size_t size) {
  return __tsan_memmove(to, from, size);
}

void *__tsan_memset(void *to, int byte, size_t size) {
  __tsan_write_range(to, size);
  return memset(to, byte, size);
}
