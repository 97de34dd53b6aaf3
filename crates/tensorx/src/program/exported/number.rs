//! Python's arithmetic on the sizes and other numbers of a graph.

use std::cmp::Ordering;

use crate::error::fail;
use crate::{Result, Scalar};

#[derive(Clone, Copy, Debug)]
pub(super) enum Function {
    /// Each of these takes two or more operands, from the left.
    Fold(Binary),
    Negate,
    Same,
    Absolute,
    Not,
    /// The second operand if the first is true, else the third.
    Choose,
    ToInt(fn(f64) -> f64),
    ToFloat(fn(f64) -> f64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    CeilDivide,
    Modulo,
    Power,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
    Min,
    Max,
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Function {
    /// The function that Python's `operator` or `math`, PyTorch or SymPy knows by this name.
    pub fn named(full_name: &str) -> Option<Self> {
        use Binary::*;
        let name = full_name.rsplit('.').next()?.trim_matches('_');
        let prefixes = ["sym_", "OpaqueUnaryFn_", "BitwiseFn_bitwise_"];
        let bare = prefixes.iter().find_map(|prefix| name.strip_prefix(prefix));
        Some(match bare.unwrap_or(name).to_lowercase().as_str() {
            "add" | "sum" => Self::Fold(Add),
            "sub" => Self::Fold(Subtract),
            "mul" => Self::Fold(Multiply),
            "truediv" | "inttruediv" | "floattruediv" | "rational" => Self::Fold(Divide),
            "floordiv" | "cleandiv" => Self::Fold(FloorDivide),
            "ceildiv" => Self::Fold(CeilDivide),
            "mod" | "pythonmod" => Self::Fold(Modulo),
            "pow" | "powbynatural" | "floatpow" => Self::Fold(Power),
            "lshift" => Self::Fold(ShiftLeft),
            "rshift" => Self::Fold(ShiftRight),
            "and" => Self::Fold(And),
            "or" => Self::Fold(Or),
            "xor" => Self::Fold(Xor),
            "min" => Self::Fold(Min),
            "max" => Self::Fold(Max),
            "eq" => Self::Fold(Equal),
            "ne" => Self::Fold(Unequal),
            "lt" => Self::Fold(Less),
            "le" => Self::Fold(AtMost),
            "gt" => Self::Fold(Greater),
            "ge" => Self::Fold(AtLeast),
            "neg" => Self::Negate,
            "pos" | "identity" | "integer" => Self::Same,
            "abs" => Self::Absolute,
            "not" => Self::Not,
            "ite" | "where" => Self::Choose,
            "int" | "trunc" | "trunctoint" | "cast_symbool_to_symint_guardless" => {
                Self::ToInt(f64::trunc)
            }
            "floor" | "floortoint" => Self::ToInt(f64::floor),
            "ceil" | "ceiling" | "ceiltoint" => Self::ToInt(f64::ceil),
            "round" | "roundtoint" => Self::ToInt(f64::round_ties_even),
            "float" | "tofloat" => Self::ToFloat(|real| real),
            "trunctofloat" => Self::ToFloat(f64::trunc),
            "sqrt" => Self::ToFloat(f64::sqrt),
            "log2" => Self::ToFloat(f64::log2),
            "sin" => Self::ToFloat(f64::sin),
            "cos" => Self::ToFloat(f64::cos),
            "tan" => Self::ToFloat(f64::tan),
            "sinh" => Self::ToFloat(f64::sinh),
            "cosh" => Self::ToFloat(f64::cosh),
            "tanh" => Self::ToFloat(f64::tanh),
            "asin" => Self::ToFloat(f64::asin),
            "acos" => Self::ToFloat(f64::acos),
            "atan" => Self::ToFloat(f64::atan),
            _ => return None,
        })
    }

    pub fn apply(self, operands: &[Scalar]) -> Result<Scalar> {
        match self.try_apply(operands) {
            Some(result) => Ok(result),
            None => fail!(
                InvalidArgument,
                "it has no result for {operands:?}, or one that is too large"
            ),
        }
    }

    pub fn try_apply(self, operands: &[Scalar]) -> Option<Scalar> {
        use Scalar::{Bool, Complex, Float, Int};
        if operands.iter().any(|number| matches!(number, Complex(..))) {
            return None;
        }
        Some(match (self, operands) {
            (Self::Fold(binary), [first, rest @ ..]) => {
                return rest.iter().try_fold(*first, |a, b| binary.apply(a, *b));
            }
            (Self::Same, [number]) => *number,
            (Self::Not, [number]) => Bool(!number.is_nonzero()),
            (Self::Choose, [test, yes, no]) => *if test.is_nonzero() { yes } else { no },
            (Self::Negate, [Float(real)]) => Float(-real),
            (Self::Negate, [int]) => Int(int.to_i64()?.checked_neg()?),
            (Self::Absolute, [Float(real)]) => Float(real.abs()),
            (Self::Absolute, [int]) => Int(int.to_i64()?.checked_abs()?),
            (Self::ToInt(round), [Float(real)]) => Int(Float(round(*real)).to_i64()?),
            (Self::ToInt(_), [int]) => Int(int.to_i64()?),
            (Self::ToFloat(function), [number]) => match function(number.to_f64()) {
                real if real.is_nan() && !number.to_f64().is_nan() => return None,
                real => Float(real),
            },
            _ => return None,
        })
    }
}

impl Binary {
    fn apply(self, a: Scalar, b: Scalar) -> Option<Scalar> {
        match (self, a, b) {
            (Self::And | Self::Or | Self::Xor, Scalar::Bool(a), Scalar::Bool(b)) => {
                Some(self.on_ints(a.into(), b.into())?.is_nonzero().into())
            }
            (_, Scalar::Float(_), _) | (_, _, Scalar::Float(_)) => {
                self.on_floats(a.to_f64(), b.to_f64())
            }
            _ => self.on_ints(a.to_i64()?, b.to_i64()?),
        }
    }

    fn compare(self, order: Option<Ordering>) -> Option<Scalar> {
        let holds = match self {
            Self::Equal => Ordering::is_eq,
            Self::Unequal => Ordering::is_ne,
            Self::Less => Ordering::is_lt,
            Self::AtMost => Ordering::is_le,
            Self::Greater => Ordering::is_gt,
            Self::AtLeast => Ordering::is_ge,
            _ => return None,
        };
        Some(order.map_or(self == Self::Unequal, holds).into())
    }

    fn on_ints(self, a: i64, b: i64) -> Option<Scalar> {
        // Python rounds a quotient down, so a remainder has the divisor's sign.
        let floor = |a: i64| Some(a.checked_div(b)? - i64::from(a % b != 0 && (a < 0) != (b < 0)));
        let shift = || u32::try_from(b).ok();
        Some(Scalar::Int(match self {
            Self::Divide => return self.on_floats(a as f64, b as f64),
            Self::Power if b < 0 => return self.on_floats(a as f64, b as f64),
            Self::Add => a.checked_add(b)?,
            Self::Subtract => a.checked_sub(b)?,
            Self::Multiply => a.checked_mul(b)?,
            Self::FloorDivide => floor(a)?,
            Self::CeilDivide => floor(a.checked_neg()?)?.checked_neg()?,
            Self::Modulo => a.wrapping_sub(floor(a)?.wrapping_mul(b)),
            Self::Power => a.checked_pow(shift()?)?,
            Self::ShiftLeft => a.checked_mul(2i64.checked_pow(shift()?)?)?,
            Self::ShiftRight => a >> shift()?.min(63),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            _ => return self.compare(Some(a.cmp(&b))),
        }))
    }

    fn on_floats(self, a: f64, b: f64) -> Option<Scalar> {
        let modulo = || match a % b {
            rest if rest != 0.0 && (rest < 0.0) != (b < 0.0) => rest + b,
            rest => rest,
        };
        Some(Scalar::Float(match self {
            Self::Divide | Self::FloorDivide | Self::Modulo if b == 0.0 => return None,
            Self::Power if (a == 0.0 && b < 0.0) || (a < 0.0 && b.fract() != 0.0) => return None,
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::FloorDivide => ((a - modulo()) / b).round(),
            Self::Modulo => modulo(),
            Self::Power => a.powf(b),
            // Python keeps the first unless the second wins, which settles NaN.
            Self::Min if b < a => b,
            Self::Max if b > a => b,
            Self::Min | Self::Max => a,
            _ => return self.compare(a.partial_cmp(&b)),
        }))
    }
}
