// Builds a zip archive in memory, so that a fuzzer's changes reach the files inside it.
#ifndef TENSORX_FUZZ_ZIP_H
#define TENSORX_FUZZ_ZIP_H

#include "input.h"

typedef struct {
  uint8_t bytes[1 << 18], directory[1 << 12];
  size_t size, directory_size, files;
} zip;

// What every storage in these archives holds.
static const uint8_t kStorage[256] = {1, 2, 3, 4};

static inline uint8_t *little_endian(uint8_t *to, size_t number, int width) {
  for (int i = 0; i < width; i++) to[i] = (uint8_t)(number >> 8 * i);
  return to + width;
}

// The file is stored, and has no checksum, as PyTorch may write it.
static inline void zip_add(zip *archive, const char *name, const void *data, size_t size) {
  const size_t length = strlen(name);
  uint8_t *local = archive->bytes + archive->size;
  uint8_t *listed = archive->directory + archive->directory_size;
  REQUIRE(archive->size + size + 2 * sizeof archive->directory < sizeof archive->bytes);
  memset(local, 0, 30), memset(listed, 0, 46);
  memcpy(local, "PK\3\4", 4), memcpy(listed, "PK\1\2", 4);
  little_endian(little_endian(little_endian(local + 18, size, 4), size, 4), length, 2);
  memcpy(listed + 20, local + 18, 10);
  little_endian(listed + 42, archive->size, 4);
  memcpy(local + 30, name, length), memcpy(listed + 46, name, length);
  memcpy(local + 30 + length, data, size);
  archive->size += 30 + length + size, archive->directory_size += 46 + length, archive->files++;
}

static inline void zip_add_text(zip *archive, const char *name, const char *text) {
  zip_add(archive, name, text, strlen(text));
}

// Gives the size of the whole in `bytes`, which stay valid until the next file starts a new
// archive.
static inline size_t zip_finish(zip *archive) {
  uint8_t *end = archive->bytes + archive->size + archive->directory_size;
  memcpy(archive->bytes + archive->size, archive->directory, archive->directory_size);
  memset(end, 0, 22), memcpy(end, "PK\5\6", 4);
  little_endian(little_endian(end + 8, archive->files, 2), archive->files, 2);
  little_endian(little_endian(end + 12, archive->directory_size, 4), archive->size, 4);
  archive->size = archive->directory_size = archive->files = 0;
  return (size_t)(end + 22 - archive->bytes);
}

#endif
