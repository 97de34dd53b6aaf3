// An input is both a size of an exported model's input and a condition on that input.
#include "exported.h"

#define LEAF "{\\\"type\\\":null,\\\"context\\\":null,\\\"children_spec\\\":[]}"
#define PARENT(type, context, children)                         \
  "{\\\"type\\\":\\\"" type "\\\",\\\"context\\\":\\\"" context \
  "\\\",\\\"children_spec\\\":[" children "]}"
#define ARGUMENTS \
  PARENT("tuple", "null", PARENT("tuple", "null", LEAF) "," PARENT("dict", "[]", ""))
#define X "[{\"as_tensor\":{\"name\":\"x\"}}]"

// The model gives its input, whose first dim is s0.
#define GRAPH                                                                                    \
  "{\"graph_module\":{\"graph\":{\"inputs\":" X ",\"outputs\":" X                                \
  ",\"nodes\":[],"                                                                               \
  "\"sym_int_values\":{},\"tensor_values\":{\"x\":{\"dtype\":7,\"layout\":7,\"strides\":[],"     \
  "\"storage_offset\":{\"as_int\":0},\"device\":{\"type\":\"cpu\"},\"sizes\":["                  \
  "{\"as_expr\":{\"expr_str\":\"s0\"}},{\"as_expr\":{\"expr_str\":\"%s\"}}]}}},"                 \
  "\"signature\":{\"input_specs\":[{\"user_input\":0}],\"output_specs\":[{\"user_output\":0}]}," \
  "\"module_call_graph\":[{\"signature\":{\"in_spec\":\"[1," ARGUMENTS                           \
  "]\","                                                                                         \
  "\"out_spec\":\"[1," LEAF                                                                      \
  "]\",\"forward_arg_names\":[\"x\"]}}]},"                                                       \
  "\"range_constraints\":{\"s0\":{\"min_val\":2,\"max_val\":99}},\"guards_code\":[\"%s\"],"      \
  "\"schema_version\":{\"major\":8,\"minor\":20}}"

static void try_formulas(const char *size, const char *condition) {
  static const char kNoWeights[] = "{\"config\":{}}";
  static char graph[1 << 13];
  const int length = snprintf(graph, sizeof graph, GRAPH, size, condition);
  REQUIRE(length < (int)sizeof graph);
  try_archive(graph, (size_t)length, kNoWeights, strlen(kNoWeights));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  char text[1025] = {0};
  memcpy(text, data, size < sizeof text ? size : sizeof text - 1);
  try_formulas(text, "True");
  try_formulas("s0", text);
  return 0;
}
