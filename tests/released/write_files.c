// Writes the safetensors files in kept/COMMIT. It is run once for each release, on that release's
// library, which needs no libtorch for it:
//
//   mkdir old kept/COMMIT && git -C ../.. archive COMMIT | tar -x -C old
//   cargo build --manifest-path old/Cargo.toml --package tensorx-capi
//   ln -s libtensorx.so old/target/debug/libtensorx.so.1
//   cc write_files.c -Iold/include -Lold/target/debug -ltensorx -o old/write_files
//   cd kept/COMMIT && LD_LIBRARY_PATH=../../old/target/debug ../../old/write_files
//
// COMMIT is the first seven digits. test_released_files.py states what the files must hold.
#include <stdio.h>
#include <stdlib.h>
#include <tensorx/tensorx.h>

enum { MOST = 32 };

static const char *names[MOST];
static tx_tensor *tensors[MOST];
static size_t count;

static void check(tx_status status) {
  if (status == TX_OK) return;
  fprintf(stderr, "%s\n", tx_last_error());
  exit(1);
}

static void add(const char *name, void *data, tx_dtype dtype, const int64_t *shape,
                const int64_t *strides, size_t ndim) {
  names[count] = name;
  check(tx_wrap(data, shape, strides, ndim, dtype, TX_CPU, true, NULL, NULL, &tensors[count++]));
}

int main(void) {
  // Every dtype of the format but BOOL, with DLPack's code and width.
  const struct {
    const char *name;
    uint8_t code, bits;
  } dtypes[] = {{"I8", 0, 8},       {"I16", 0, 16},         {"I32", 0, 32},
                {"I64", 0, 64},     {"U8", 1, 8},           {"U16", 1, 16},
                {"U32", 1, 32},     {"U64", 1, 64},         {"F16", 2, 16},
                {"F32", 2, 32},     {"F64", 2, 64},         {"BF16", 4, 16},
                {"C64", 5, 64},     {"F8_E4M3", 10, 8},     {"F8_E4M3FNUZ", 11, 8},
                {"F8_E5M2", 12, 8}, {"F8_E5M2FNUZ", 13, 8}, {"F8_E8M0", 14, 8},
                {"F6_E2M3", 15, 6}, {"F6_E3M2", 16, 6},     {"F4", 17, 4}};
  // Tensor number i holds the bytes i, i + 1 and so on.
  static _Alignas(8) unsigned char bytes[MOST][64];
  const int64_t shape[] = {2, 4};
  for (size_t i = 0; i < sizeof dtypes / sizeof *dtypes; i++) {
    for (size_t j = 0; j < sizeof bytes[i]; j++) bytes[i][j] = (unsigned char)(i + j);
    add(dtypes[i].name, bytes[i], (tx_dtype){dtypes[i].code, dtypes[i].bits, 1}, shape, NULL, 2);
  }
  add("BOOL", (bool[]){1, 0, 0, 1, 1, 1, 0, 1}, TX_BOOL, shape, NULL, 2);
  add("0-d", (double[]){-2.5}, TX_FLOAT64, NULL, NULL, 0);
  add("empty", bytes, TX_FLOAT32, (int64_t[]){0, 3}, NULL, 2);
  add("größe/\"transposed\"", (int32_t[]){1, 2, 3, 4, 5, 6}, TX_INT32, (int64_t[]){3, 2},
      (int64_t[]){1, 3}, 2);

  const char *keys[] = {"format", "nothing", "größe"}, *values[] = {"pt", "", "two\n\"lines\""};
  check(tx_save_safetensors("single.safetensors", names, tensors, count, keys, values, 3));
  check(tx_save_safetensors_sharded("model.safetensors.index.json", names, tensors, count, keys,
                                    values, 3, 256));
  check(tx_save_safetensors("no-tensors.safetensors", NULL, NULL, 0, NULL, NULL, 0));
}
