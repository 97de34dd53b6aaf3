#include <tensorx/tensorx.h>

// values: x, then the output y.
static tx_status cube(void *context, const tx_value *values, size_t count) {
  const double *x = values[0].pointer;
  double *y = (double *)values[1].pointer;
  for (size_t i = 0; i < values[0].count; i++) y[i] = x[i] * x[i] * x[i];
  return TX_OK;
}

// values: x, the gradient of y, then the gradient of x to fill.
static tx_status cube_backward(void *context, const tx_value *values, size_t count) {
  const double *x = values[0].pointer, *dy = values[1].pointer;
  double *dx = (double *)values[2].pointer;
  for (size_t i = 0; i < values[0].count; i++) dx[i] = 3 * x[i] * x[i] * dy[i];
  return TX_OK;
}

tx_status define_cube(void) {
  const tx_operator_definition definition = {
      .size = sizeof definition,
      .schema = "lab::cube(Tensor x) -> Tensor",
      .shapes = "(...)->(...)",
      .dtypes = "float64",
      .order = TX_ORDER_ROW_MAJOR,
      .kernel = cube,
      .backward = cube_backward,
  };
  return tx_define_operator(&definition, NULL, NULL);
}
