"""Writes a C program that calls each function of the header with one bad argument at a time."""

import c_header

PRELUDE = """
#include <dlpack/dlpack.h>

#include "check.h"

static tx_tensor *t, *list[2], *outs[64];
static tx_generator *generator, *new_generator;
static DLManagedTensorVersioned *new_export;
static DLManagedTensor *new_legacy_export;
static const tx_operator *op;
static tx_safetensors *file, *new_file;
static tx_program *program;
static tx_weights *weights;
static tx_optimizer *optimizer;
static tx_grad_scaler *scaler;
static int64_t held;
static int64_t ints[] = {2, 2};
static double scratch[1 << 15];
static tx_subscript subscripts[] = {{.kind = TX_SUBSCRIPT_AT}, {.kind = TX_SUBSCRIPT_ELLIPSIS}};
static int calls;

static struct DLManagedTensorVersioned *exported(void) {
  struct DLManagedTensorVersioned *export;
  OK(tx_to_dlpack(t, &export));
  return export;
}

static struct DLManagedTensor *exported_legacy(void) {
  struct DLManagedTensor *export;
  OK(tx_to_dlpack_legacy(t, &export));
  return export;
}

static void before(const char *call) {
  fprintf(stderr, "%s\\n", call);
  list[0] = list[1] = t = floats(FLOATS(1, 2, 3, 4), ints, 2);
  memset(scratch, 0, sizeof scratch);
}

static void after(tx_status status, bool must_fail) {
  CHECK(status == TX_OK ? !must_fail : status > 0 && status != TX_ERR_INTERNAL);
  release_all(outs, 64);
  memset(outs, 0, sizeof outs);
  tx_release(t);
  tx_generator_release(new_generator);
  if (new_export != NULL) new_export->deleter(new_export);
  if (new_legacy_export != NULL) new_legacy_export->deleter(new_legacy_export);
  tx_safetensors_release(new_file);
  new_file = NULL, new_generator = NULL, new_export = NULL, new_legacy_export = NULL;
  CHECK((int64_t)tx_live_tensor_count() == held);
  calls++;
}

#define TRY(call, must_fail) (before(#call), after(call, must_fail))
#define TRY_VOID(call) (before(#call), (void)call, after(TX_OK, false))
"""
MAIN = """
int main(int argc, char **argv) {
t = floats(FLOATS(1), INTS(1));
OK(tx_save_safetensors("model", (const char *[]){"x"}, &t, 1, NULL, NULL, 0));
tx_release(t);
OK(tx_safetensors_open("model", &file));
OK(tx_program_load(argv[argc - 1], NULL, TX_CPU, &program));
OK(tx_weights_open("model", &weights));
OK(tx_optimizer_new(TX_OPTIMIZER_ADAM, NULL, 0, NULL, 0, &optimizer));
OK(tx_grad_scaler_new(2, 2, 0.5, 2, &scaler));
held = (int64_t)tx_live_tensor_count();
OK(tx_generator_new(1, TX_CPU, &generator));
OK(tx_operator_find("relu", &op));
"""
GOOD = {
    "tx_tensor *": "t",
    "tx_tensor * *": "list",
    "tx_generator *": "generator",
    "tx_operator *": "op",
    "int64_t *": "ints",
    "tx_subscript *": "subscripts",
    "char *": '"x"',
    "struct DLManagedTensorVersioned *": "exported()",
    "struct DLManagedTensor *": "exported_legacy()",
    "tx_safetensors *": "file",
    "tx_program *": "program",
    "tx_weights *": "weights",
    "tx_optimizer *": "optimizer",
    "tx_grad_scaler *": "scaler",
    "tx_dtype": "TX_FLOAT32",
    "tx_device": "TX_CPU",
    "tx_scalar": "tx_int(1)",
    "tx_value": "tx_value_none()",
    "bool": "false",
    "double": "0.5",
    "size_t": "2",
}
EXTREMES = {
    "int32_t": ["-1", "INT32_MIN", "INT32_MAX"],
    "int64_t": ["-1", "INT64_MIN", "INT64_MAX"],
    "uint64_t": ["UINT64_MAX"],
    "size_t": ["0", "SIZE_MAX / 2", "SIZE_MAX"],
    "const int64_t *": [f"((int64_t[]){{{x}, {x}}})" for x in ("-1", "INT64_MIN", "INT64_MAX")],
    "tx_scalar": ["tx_int(INT64_MIN)", "tx_uint(UINT64_MAX)", "TX_LITERAL(tx_scalar, -1, 0, 0, 0)"],
    "const tx_subscript *": [
        f"((tx_subscript[]){{{{{kind}, {x}, {x}, {x}, NULL}}, subscripts[1]}})"
        for kind in ("TX_SUBSCRIPT_AT", "TX_SUBSCRIPT_SLICE", "TX_SUBSCRIPT_TENSOR", "-1")
        for x in ("INT64_MIN", "INT64_MAX")
    ],
    "tx_device": ["TX_CUDA(INT32_MAX)", "TX_LITERAL(tx_device, INT32_MIN, -1)"],
    "tx_dtype": ["TX_LITERAL(tx_dtype, 255, 255, 65535)", "TX_LITERAL(tx_dtype, 2, 32, 0)"],
}
# NULL has a meaning for these, though their names do not end in `_or_null`.
MAY_BE_NULL = {"context", "stream"}


def good_value(declared):
    plain = " ".join(declared.replace("const", " ").replace("*", " * ").split())
    if declared == "tx_tensor **":
        return "outs"
    if declared in ("tx_generator **", "tx_safetensors **"):
        return "&new_generator" if "generator" in declared else "&new_file"
    if declared.startswith("struct") and declared.endswith("**"):
        return "&new_export" if "Versioned" in declared else "&new_legacy_export"
    if declared == "const struct DLManagedTensorVersioned *":
        return "(&(DLManagedTensorVersioned){.version = {1, 0}})"
    if declared.startswith(("const", "tx_tensor", "tx_generator", "struct")) and plain in GOOD:
        return GOOD[plain]
    if "*" in plain:
        return "NULL" if plain == "char * *" else "(void *)scratch"
    return GOOD.get(plain, "1" if "int" in plain else "NULL")


def program():
    # A function for each: the compiler's time grows faster than a function's length.
    lines, steps = [], []
    for result, name, params in c_header.functions():
        steps.append(f"try_{name}();")
        lines.append(f"static void try_{name}(void) {{")
        good = [good_value(declared) for declared, _ in params]
        good = [f"outs + {at}" if value == "outs" else value for at, value in enumerate(good)]
        for position, (declared, param) in enumerate(params):
            is_pointer = "*" in declared
            is_needed = not param.endswith("_or_null") and param not in MAY_BE_NULL
            for bad in ["NULL"] * is_pointer + EXTREMES.get(declared, []):
                must_fail = bad == "NULL" and is_needed
                call = f"{name}({', '.join([*good[:position], bad, *good[position + 1 :]])})"
                is_status = result == "tx_status"
                lines.append(
                    f"TRY({call}, {int(must_fail)});" if is_status else f"TRY_VOID({call});"
                )
        lines.append("}")
    return "\n".join([PRELUDE, *lines, MAIN, *steps, 'printf("%d\\n", calls);\nreturn 0;\n}\n'])
