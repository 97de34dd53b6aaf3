! tensorx for Fortran 2018. Compile this file with your own compiler, and `use tensorx`.
! Only the modules `tensorx` and `tensorx_c` are public. The others may change.

include "generated/constants.f90"

include "generated/c.f90"

include "libc.f90"

include "errors.f90"

include "cells.f90"

include "copying.f90"

include "claims.f90"

include "ownership.f90"

include "numbers.f90"

include "arrays.f90"

include "tensors.f90"

include "lists.f90"

include "weights.f90"

include "random.f90"

include "frames.f90"

include "passing.f90"

include "giving.f90"

include "generated/operators.f90"

include "generated/arithmetic.f90"

include "inputs.f90"

include "traps.f90"

include "runs.f90"

include "slopes.f90"

include "programs.f90"

include "optimizers.f90"

include "optimizer_kinds.f90"

include "gradients.f90"

include "call.f90"

include "kernels.f90"

!> Everything that a program uses. Each name starts with `tx_`, so none hides an intrinsic.
! allow(missing-accessibility-statement, use-all)
module tensorx
  use tensorx_constants
  use tensorx_errors, only: tx_doctor, tx_last_error
  use tensorx_arrays, only: tx_array
  use tensorx_tensors, only: operator(==), operator(/=), tx_adopt, &
      tx_column_major, tx_cuda, tx_live_tensor_count, tx_tensor, tx_wrap
  use tensorx_lists, only: tx_list
  use tensorx_weights, only: tx_weights
  use tensorx_random, only: tx_generator, tx_get_rng_state, tx_set_rng_state
  use tensorx_operators
  use tensorx_arithmetic
  use tensorx_programs, only: tx_program
  use tensorx_optimizers, only: tx_closure, tx_optimizer
  use tensorx_optimizer_kinds, only: tx_adam, tx_adamw, tx_lbfgs, tx_sgd
  use tensorx_gradients, only: tx_clip_grad_norm_, tx_clip_grad_value_
  use tensorx_call, only: TX_DEFAULT, TX_NONE, tx_argument, tx_call, tx_call_list, tx_ints, &
      tx_keyword
  use tensorx_kernels, only: tx_define_operator, tx_kernel, tx_kernel_arguments
  implicit none (type, external)
end module tensorx
