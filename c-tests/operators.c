// Typed operators, and the rules that hold around them.
#include "check.h"

static void operators_compute_on_the_callers_memory(void) {
  float data[] = {1, -2, 3, -4};
  int freed = 0;
  tx_tensor *x, *turned, *product, *active;
  OK(tx_wrap(data, (int64_t[]){2, 2}, NULL, 2, TX_FLOAT32, TX_CPU, false, count_call, &freed, &x));
  OK(tx_transpose(x, 0, -1, &turned));
  OK(tx_matmul(x, turned, &product));
  OK(tx_relu(x, &active));
  CHECK(holds(product, FLOATS(5, 11, 11, 25)) && address_of(turned) == data);
  OK(tx_add_(turned, active));
  CHECK(data[0] == 2 && data[1] == 1 && data[2] == 3 && data[3] == -4);
  RELEASE(x, product, active);
  CHECK(freed == 0);
  tx_release(turned);
  CHECK(freed == 1);
}

static void an_integer_scalar_stays_exact(void) {
  tx_tensor *t, *sum;
  tx_scalar value;
  OK(tx_from_data(INTS(INT64_C(1) << 60), NULL, 0, TX_INT64, TX_CPU, &t));
  OK(tx_add_scalar(t, tx_int(1), &sum));
  OK(tx_item(sum, &value));
  CHECK(value.kind == TX_KIND_INT && value.integer == (INT64_C(1) << 60) + 1);
  RELEASE(t, sum);
}

static void several_results_come_back_whole_or_not_at_all(void) {
  tx_tensor *t = floats(FLOATS(3, 1, 2, 5, 4), INTS(5)), *values, *indices, *parts[3];
  size_t count;
  OK(tx_topk(t, 2, 0, true, true, &values, &indices));
  CHECK(holds(values, FLOATS(5, 4)) && holds(indices, FLOATS(3, 4)));
  RELEASE(values, indices);
  FAILS(tx_topk(t, 2, 0, true, true, NULL, &indices), TX_ERR_INVALID_ARGUMENT, "`values`");
  CHECK(indices == NULL);
  FAILS(tx_batches(t, 2, parts, 2, &count), TX_ERR_CAPACITY, "must hold 3");
  OK(tx_batches(t, 2, parts, 3, &count));
  CHECK(count == 3 && holds(parts[2], FLOATS(4)));
  RELEASE(t, parts[0], parts[1], parts[2]);
}

static void bad_input_names_its_cause(void) {
  tx_tensor *a = floats(FLOATS(1, 2, 3, 4, 5, 6), INTS(2, 3)), *index, *out;
  OK(tx_from_data(INTS(7), INTS(1), TX_INT64, TX_CPU, &index));
  FAILS(tx_matmul(a, a, &out), TX_ERR_INVALID_ARGUMENT, "(2x3 and 2x3)");
  FAILS(tx_transpose(a, 0, 2, &out), TX_ERR_INDEX, "argument `dim1`");
  FAILS(tx_permute(a, INTS(0, 5), &out), TX_ERR_INDEX, "argument `dims`");
  FAILS(tx_index_select(a, 0, index, &out), TX_ERR_INDEX, "index");
  FAILS(tx_mean(index, &out), TX_ERR_DTYPE, "dtype");
  FAILS(tx_add(a, NULL, &out), TX_ERR_INVALID_ARGUMENT, "`other` is NULL");
  FAILS(tx_mse_loss(a, a, 3, &out), TX_ERR_INVALID_ARGUMENT, "`reduction`");
  FAILS(tx_cat_many(LIST(tx_tensor *, a, NULL), 0, &out), TX_ERR_INVALID_ARGUMENT, "position 1");
  FAILS(tx_randn(INTS(-1), TX_FLOAT32, TX_CPU, &out), TX_ERR_INVALID_ARGUMENT, "negative");
  FAILS(tx_randn(INTS(INT64_MAX, 9), TX_FLOAT32, TX_CPU, &out), TX_ERR_INVALID_ARGUMENT,
        "overflow");
  FAILS(tx_randn(INTS(INT64_C(1) << 58), TX_FLOAT32, TX_CPU, &out), TX_ERR_OUT_OF_MEMORY, "alloc");
  FAILS(tx_randn(INTS(1), ((tx_dtype){99, 32, 1}), TX_CPU, &out), TX_ERR_DTYPE, "code 99");
  FAILS(tx_add_scalar(a, ((tx_scalar){77, 0, 0, 0}), &out), TX_ERR_INVALID_ARGUMENT, "kind 77");
  CHECK(out == NULL);
  RELEASE(a, index);
}

static void every_view_of_read_only_memory_is_read_only(void) {
  static const float data[] = {1, 2, 3, 4};
  tx_tensor *t, *turned, *dropped, *sum;
  OK(tx_wrap((void *)data, (int64_t[]){2, 2}, NULL, 2, TX_FLOAT32, TX_CPU, true, NULL, NULL, &t));
  OK(tx_einsum("ij->ji", &t, 1, &turned));
  OK(tx_dropout(t, 0.5, false, &dropped));
  FAILS(tx_zero_(turned), TX_ERR_READ_ONLY, "zero_: the tensor is read-only");
  FAILS(tx_add_(dropped, t), TX_ERR_READ_ONLY, "write to a copy");
  OK(tx_add(t, turned, &sum));
  OK(tx_add_(sum, t));
  CHECK(holds(sum, FLOATS(3, 7, 8, 12)));
  RELEASE(t, turned, dropped, sum);
}

static void keep_warning(void *context, const char *message) {
  tx_tensor *zeros, *ones;
  OK(tx_zeros(INTS(1), TX_FLOAT32, TX_CPU, &zeros));
  OK(tx_exp(zeros, &ones));
  CHECK(holds(ones, FLOATS(1)));
  RELEASE(zeros, ones);
  snprintf(context, 200, "%s", message);
}

static void warnings_go_to_the_handler_which_may_call_back(void) {
  char seen[200] = "";
  tx_tensor *one = floats(FLOATS(1), INTS(1)), *variance;
  tx_set_warning_handler(keep_warning, NULL, seen);
  OK(tx_var(one, &variance));
  tx_set_warning_handler(NULL, NULL, NULL);
  CHECK(strstr(seen, "degrees of freedom") != NULL);
  tx_release(variance);
  // With no handler nothing is printed, which the test that runs this program checks.
  OK(tx_var(one, &variance));
  RELEASE(one, variance);
}

static void a_generator_repeats_from_a_saved_state(void) {
  float first[3];
  tx_generator *generator;
  tx_tensor *state, *a, *b;
  OK(tx_generator_new(7, TX_CPU, &generator));
  OK(tx_generator_state(generator, &state));
  OK(tx_randn_with(INTS(3), generator, TX_FLOAT32, TX_CPU, &a));
  OK(tx_generator_set_state(generator, state));
  OK(tx_randn_with(INTS(3), generator, TX_FLOAT32, TX_CPU, &b));
  OK(tx_copy_to_data(a, TX_FLOAT32, first, 3));
  CHECK(holds(b, first, 3) && first[0] != first[1]);
  tx_generator_release(generator);
  RELEASE(state, a, b);
}

static void an_optional_argument_is_a_pointer_and_a_choice_a_constant(void) {
  tx_tensor *x = floats(FLOATS(1, 2, 3, -7), INTS(2, 2)), *all, *rows, *floors, *failed;
  OK(tx_sum_full(x, NULL, 0, false, NULL, &all));
  OK(tx_sum_full(x, INTS(1), false, &TX_FLOAT64, &rows));
  OK(tx_div_full_scalar(x, tx_int(2), &(int64_t){TX_ROUNDING_FLOOR}, &floors));
  CHECK(holds(all, FLOATS(-1)) && holds(rows, FLOATS(3, -4)) && holds(floors, FLOATS(0, 1, 1, -4)));
  FAILS(tx_sum_full(x, NULL, 1, false, NULL, &failed), TX_ERR_INVALID_ARGUMENT, "`dim` is NULL");
  FAILS(tx_fft_fft(x, NULL, -1, 3, &failed), TX_ERR_INVALID_ARGUMENT, "2 (ortho)");
  RELEASE(x, all, rows, floors, failed);
}

static void a_kept_list_is_given_once(void) {
  tx_tensor *x = floats(FLOATS(1, 2, 3), INTS(3)), *parts[3];
  size_t count;
  OK(tx_chunk(x, 2, 0, NULL, TX_KEEP_LIST, &count));
  OK(tx_unbind(x, 0, NULL, TX_KEEP_LIST, &count));
  CHECK(count == 3 && tx_live_tensor_count() == 4);
  OK(tx_take_list(parts, 3, &count));
  CHECK(count == 3 && holds(parts[2], FLOATS(3)));
  release_all(parts, 3);
  OK(tx_take_list(parts, 3, &count));
  CHECK(count == 0);
  OK(tx_unbind(x, 0, NULL, TX_KEEP_LIST, &count));
  FAILS(tx_take_list(parts, 2, &count), TX_ERR_CAPACITY, "must hold 3");
  tx_release(x);
}

static void indexing_reads_and_writes_as_in_numpy(void) {
  tx_tensor *x = floats(FLOATS(0, 1, 2, 3, 4, 5), INTS(2, 3)), *tail, *mask, *failed;
  const tx_subscript last_row[] = {{.kind = TX_SUBSCRIPT_AT, .start = -1},
                                   {TX_SUBSCRIPT_SLICE, 1, INT64_MAX, 1, NULL}};
  OK(tx_index(x, last_row, 2, &tail));
  CHECK(holds(tail, FLOATS(4, 5)));
  OK(tx_less_scalar(x, tx_int(2), &mask));
  const tx_subscript small = {.kind = TX_SUBSCRIPT_TENSOR, .tensor = mask};
  OK(tx_index_assign(x, &small, 1, tail));
  OK(tx_index_assign_scalar(x, last_row, 2, tx_int(9)));
  CHECK(holds(x, FLOATS(4, 5, 2, 3, 9, 9)) && holds(tail, FLOATS(9, 9)));
  FAILS(tx_index(tail, last_row, 2, &failed), TX_ERR_INDEX, "too many");
  FAILS(tx_index(x, &(tx_subscript){.kind = TX_SUBSCRIPT_TENSOR}, 1, &failed),
        TX_ERR_INVALID_ARGUMENT, "NULL");
  RELEASE(x, tail, mask, failed);
}

int main(void) {
  RUN(an_optional_argument_is_a_pointer_and_a_choice_a_constant);
  RUN(a_kept_list_is_given_once);
  RUN(indexing_reads_and_writes_as_in_numpy);
  RUN(operators_compute_on_the_callers_memory);
  RUN(an_integer_scalar_stays_exact);
  RUN(several_results_come_back_whole_or_not_at_all);
  RUN(bad_input_names_its_cause);
  RUN(every_view_of_read_only_memory_is_read_only);
  RUN(warnings_go_to_the_handler_which_may_call_back);
  RUN(a_generator_repeats_from_a_saved_state);
  return 0;
}
