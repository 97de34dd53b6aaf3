// tensorx for C++17: header-only, over the C ABI.
//
// Every function throws `tx::Error` when it fails, unless it is `noexcept`. Three headers need
// other libraries and are included on their own: kokkos.hpp, pybind11.hpp and nanobind.hpp.
#pragma once

#include <tensorx/arithmetic.hpp>
#include <tensorx/autocast.hpp>
#include <tensorx/autograd.hpp>
#include <tensorx/call.hpp>
#include <tensorx/checkpoint.hpp>
#include <tensorx/cuda.hpp>
#include <tensorx/generated/operators.hpp>
#include <tensorx/generator.hpp>
#include <tensorx/hook.hpp>
#include <tensorx/index.hpp>
#include <tensorx/kernel.hpp>
#include <tensorx/optimizer.hpp>
#include <tensorx/process.hpp>
#include <tensorx/program.hpp>
#include <tensorx/safetensors.hpp>
#include <tensorx/stream.hpp>
#include <tensorx/typed_view.hpp>
#include <tensorx/usage.hpp>
#include <tensorx/weights.hpp>
#include <tensorx/wrap.hpp>
