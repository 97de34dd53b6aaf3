// C++'s operators on tensors, and between a tensor and a number. All work element by element, with
// broadcasting and PyTorch's type promotion: `*` is not `matmul`, `%` is `remainder`, and a
// comparison gives a bool tensor.
#pragma once

#include <tensorx/generated/operators.hpp>

namespace tx {

inline Tensor operator-(const Tensor& a) { return a.neg(); }
inline Tensor operator~(const Tensor& a) { return a.bitwise_not(); }

inline Tensor operator+(const Tensor& a, const Tensor& b) { return a.add(b); }
inline Tensor operator+(const Tensor& a, Scalar b) { return a.add_scalar(b); }
inline Tensor operator+(Scalar a, const Tensor& b) { return b.add_scalar(a); }

inline Tensor operator-(const Tensor& a, const Tensor& b) { return a.sub(b); }
inline Tensor operator-(const Tensor& a, Scalar b) { return a.sub_scalar(b); }
inline Tensor operator-(Scalar a, const Tensor& b) { return b.rsub_scalar(a); }

inline Tensor operator*(const Tensor& a, const Tensor& b) { return a.mul(b); }
inline Tensor operator*(const Tensor& a, Scalar b) { return a.mul_scalar(b); }
inline Tensor operator*(Scalar a, const Tensor& b) { return b.mul_scalar(a); }

inline Tensor operator/(const Tensor& a, const Tensor& b) { return a.div(b); }
inline Tensor operator/(const Tensor& a, Scalar b) { return a.div_scalar(b); }
inline Tensor operator/(Scalar a, const Tensor& b) { return scalar_div(a, b); }

inline Tensor operator%(const Tensor& a, const Tensor& b) { return a.remainder(b); }
inline Tensor operator%(const Tensor& a, Scalar b) { return a.remainder_scalar(b); }
inline Tensor operator%(Scalar a, const Tensor& b) { return scalar_remainder(a, b); }

inline Tensor operator&(const Tensor& a, const Tensor& b) { return a.bitwise_and(b); }
inline Tensor operator&(const Tensor& a, Scalar b) { return a.bitwise_and_scalar(b); }
inline Tensor operator&(Scalar a, const Tensor& b) { return b & a; }

inline Tensor operator|(const Tensor& a, const Tensor& b) { return a.bitwise_or(b); }
inline Tensor operator|(const Tensor& a, Scalar b) { return a.bitwise_or_scalar(b); }
inline Tensor operator|(Scalar a, const Tensor& b) { return b | a; }

inline Tensor operator^(const Tensor& a, const Tensor& b) { return a.bitwise_xor(b); }
inline Tensor operator^(const Tensor& a, Scalar b) { return a.bitwise_xor_scalar(b); }
inline Tensor operator^(Scalar a, const Tensor& b) { return b ^ a; }

inline Tensor operator==(const Tensor& a, const Tensor& b) { return a.equal(b); }
inline Tensor operator==(const Tensor& a, Scalar b) { return a.equal_scalar(b); }
inline Tensor operator==(Scalar a, const Tensor& b) { return b == a; }

inline Tensor operator!=(const Tensor& a, const Tensor& b) { return a.not_equal(b); }
inline Tensor operator!=(const Tensor& a, Scalar b) { return a.not_equal_scalar(b); }
inline Tensor operator!=(Scalar a, const Tensor& b) { return b != a; }

inline Tensor operator<(const Tensor& a, const Tensor& b) { return a.less(b); }
inline Tensor operator>(const Tensor& a, const Tensor& b) { return a.greater(b); }
inline Tensor operator<(const Tensor& a, Scalar b) { return a.less_scalar(b); }
inline Tensor operator>(const Tensor& a, Scalar b) { return a.greater_scalar(b); }
inline Tensor operator<(Scalar a, const Tensor& b) { return b > a; }
inline Tensor operator>(Scalar a, const Tensor& b) { return b < a; }

inline Tensor operator<=(const Tensor& a, const Tensor& b) { return a.less_equal(b); }
inline Tensor operator>=(const Tensor& a, const Tensor& b) { return a.greater_equal(b); }
inline Tensor operator<=(const Tensor& a, Scalar b) { return a.less_equal_scalar(b); }
inline Tensor operator>=(const Tensor& a, Scalar b) { return a.greater_equal_scalar(b); }
inline Tensor operator<=(Scalar a, const Tensor& b) { return b >= a; }
inline Tensor operator>=(Scalar a, const Tensor& b) { return b <= a; }

// These write the elements in place, so every handle on the memory sees the change.
inline const Tensor& operator+=(const Tensor& a, const Tensor& b) { return a.add_(b); }
inline const Tensor& operator-=(const Tensor& a, const Tensor& b) { return a.sub_(b); }
inline const Tensor& operator*=(const Tensor& a, const Tensor& b) { return a.mul_(b); }
inline const Tensor& operator/=(const Tensor& a, const Tensor& b) { return a.div_(b); }
inline const Tensor& operator+=(const Tensor& a, Scalar b) { return a.add_scalar_(b); }
inline const Tensor& operator*=(const Tensor& a, Scalar b) { return a.mul_scalar_(b); }
inline const Tensor& operator-=(const Tensor& a, Scalar b) { return a.sub_scalar_(b); }
inline const Tensor& operator/=(const Tensor& a, Scalar b) { return a.div_scalar_(b); }

}  // namespace tx
