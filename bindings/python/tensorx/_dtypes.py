"""PyTorch's names for the common dtypes, so that `tensorx.float32` can stand for "float32"."""

bool = "bool"
int8 = "int8"
int16 = "int16"
int32 = "int32"
int64 = "int64"
uint8 = "uint8"
uint16 = "uint16"
uint32 = "uint32"
uint64 = "uint64"
float16 = "float16"
bfloat16 = "bfloat16"
float32 = "float32"
float64 = "float64"
complex64 = "complex64"
complex128 = "complex128"

# There are no aliases `float` and `int`: `from tensorx import *` would hide Python's own.
half = float16
double = float64
short = int16
long = int64
cfloat = complex64
cdouble = complex128
