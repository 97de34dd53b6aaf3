//! The specific procedures that Fortran needs for each kind and rank of a plain array. Each only
//! describes its arrays, and leaves the work to one that is written by hand.

use super::{STAT, generic, procedure};
use crate::generate::joined;

#[derive(Clone, Copy)]
pub struct Kind {
    pub name: &'static str,
    pub ty: &'static str,
    dtype: &'static str,
}

const fn kind(name: &'static str, ty: &'static str, dtype: &'static str) -> Kind {
    Kind { name, ty, dtype }
}

const ALL: &[Kind] = &[
    kind("r32", "real(real32)", "TX_FLOAT32"),
    kind("r64", "real(real64)", "TX_FLOAT64"),
    kind("i32", "integer(int32)", "TX_INT32"),
    kind("i64", "integer(int64)", "TX_INT64"),
    kind("c32", "complex(real32)", "TX_COMPLEX64"),
    kind("c64", "complex(real64)", "TX_COMPLEX128"),
    kind("i8", "integer(int8)", "TX_INT8"),
    kind("i16", "integer(int16)", "TX_INT16"),
    kind("bool", "logical(c_bool)", "TX_BOOL"),
    kind("logical", "logical", "TX_BOOL"),
];
const REALS: &[Kind] = ALL.split_at(2).0;
/// What may stand on the left of an operator.
pub const NUMBERS: &[Kind] = ALL.split_at(6).0;
/// Those whose elements are a tensor's. A default logical is wider.
const SHARED: &[Kind] = ALL.split_at(9).0;

const MAX_RANK: usize = 15;
/// Above it an array is measured a dimension at a time, which is slower but takes less code.
const MAX_DIRECT_RANK: usize = 3;
const MAX_POINTER_RANK: usize = 7;
const REVERSE: &str = "logical, intent(in), optional :: reverse_axes";
const READ_ONLY: &str = "logical, intent(in), optional :: read_only";

fn names(stem: &str, kinds: &[Kind]) -> Vec<String> {
    Vec::from_iter(kinds.iter().map(|kind| format!("{stem}_{}", kind.name)))
}

fn pairs(kinds: &[Kind]) -> impl Iterator<Item = (Kind, Kind)> {
    (kinds.iter()).flat_map(move |x| kinds.iter().map(move |y| (*x, *y)))
}

fn pointers() -> impl Iterator<Item = (String, Kind, usize)> {
    SHARED.iter().flat_map(|kind| {
        (0..=MAX_POINTER_RANK).map(|rank| (format!("pointer_{}_{rank}", kind.name), *kind, rank))
    })
}

/// A type's generic binding.
fn binding(name: &str, specifics: impl IntoIterator<Item = String>) -> String {
    let specifics = Vec::from_iter(specifics).join(", ");
    format!("    procedure, private :: {specifics}\n    generic :: {name} => {specifics}\n")
}

fn array(kind: Kind, intent: &str, name: &str) -> String {
    format!("{}, intent({intent}), target :: {name}(..)", kind.ty)
}

fn lasting(kind: Kind) -> String {
    format!("{}, intent(in), pointer :: x(..)", kind.ty)
}

pub fn array_generics() -> String {
    generic("describe", names("describe", ALL)) + &generic("tx_array", names("array", ALL))
}

pub fn array_procedures() -> String {
    let mut code = String::new();
    for &kind in ALL {
        let Kind { name, dtype, .. } = kind;
        let lines = [
            &array(kind, "in", "x"),
            "type(tx_array), intent(inout) :: array",
            "type(c_ptr) :: corners(0:MAX_RANK)",
            "array%rank = rank(x)",
            "array%extents(:rank(x)) = shape(x, int64)",
            &format!("if (all(array%extents(:rank(x)) > 0)) call corners_{name}(x, corners)"),
            &format!("call measure(array, {dtype}, storage_size(x) / 8, corners)"),
        ];
        code += &procedure(&format!("describe_{name}(x, array)"), None, &lines);
        let lines = [
            &lasting(kind),
            "type(tx_array) :: array",
            "if (.not. associated(x)) return",
            &format!("call describe_{name}(x, array)"),
            "call check_span(x, array)",
        ];
        code += &procedure(&format!("array_{name}(x)"), Some("array"), &lines);
        code += &corners(kind);
    }
    code
}

/// Finds the first element, and the next along each dimension. In `select rank`, gfortran keeps the
/// actual argument's lower bounds, and its `is_contiguous` is true for any section.
fn corners(kind: Kind) -> String {
    let name = format!("corners_{}", kind.name);
    let mut lines = vec![
        array(kind, "in", "x"),
        "type(c_ptr), intent(inout) :: corners(0:MAX_RANK)".into(),
        "integer(int64) :: l(MAX_RANK)".into(),
        "select rank (x)".into(),
        "rank (0)".into(),
        "  corners(0) = c_loc(x)".into(),
    ];
    for rank in 1..=MAX_RANK {
        let corner = |along: usize| {
            let index = |dim: usize| match dim == along {
                true => format!("min(l({dim}) + 1, ubound(x, {dim}, int64))"),
                false => format!("l({dim})"),
            };
            format!("  corners({along}) = c_loc(x({}))", joined(1..=rank, index))
        };
        lines.push(format!("rank ({rank})"));
        if rank <= MAX_DIRECT_RANK {
            lines.extend((1..=rank).map(|dim| format!("  l({dim}) = lbound(x, {dim}, int64)")));
            lines.extend((0..=rank).map(corner));
        } else {
            let rest = ":, ".repeat(rank - 1);
            lines.extend([
                format!("  l(:{rank}) = lbound(x, kind=int64)"),
                corner(rank),
                format!("  call {name}(x({rest}l({rank})), corners)"),
            ]);
        }
    }
    lines.push("end select".into());
    procedure(&format!("{name}(x, corners)"), None, &lines)
}

pub fn tensor_bindings() -> String {
    binding("get", names("get", ALL)) + &binding("pointer", pointers().map(|each| each.0))
}

pub fn tensor_generics() -> String {
    generic("tx_tensor", names("copy", ALL)) + &generic("tx_wrap", names("wrap", SHARED))
}

pub fn tensor_procedures() -> String {
    const SELF: &str = "class(tx_tensor), intent(in) :: self";
    const RESULT: &str = "type(tx_tensor) :: t";
    const ARRAY: &str = "type(tx_array) :: array";
    let [stat, errmsg] = STAT;
    let mut code = String::new();
    for &kind in ALL {
        let (name, describe) = (kind.name, "call describe(x, array)");
        let work = "call copy_in(t, array, reverse_axes, stat, errmsg)";
        let x = array(kind, "in", "x");
        let lines = [&x, REVERSE, stat, errmsg, RESULT, ARRAY, describe, work];
        let head = format!("copy_{name}(x, reverse_axes, stat, errmsg)");
        code += &procedure(&head, Some("t"), &lines);

        let work = "call copy_out(self, array, reverse_axes, stat, errmsg)";
        let x = array(kind, "inout", "x");
        let lines = [SELF, &x, REVERSE, stat, errmsg, ARRAY, describe, work];
        let head = format!("get_{name}(self, x, reverse_axes, stat, errmsg)");
        code += &procedure(&head, None, &lines);
    }
    for &kind in SHARED {
        let work = "call wrap(t, tx_array(x), reverse_axes, read_only, stat, errmsg)";
        let lines = [
            &lasting(kind),
            REVERSE,
            READ_ONLY,
            stat,
            errmsg,
            RESULT,
            work,
        ];
        let head = format!(
            "wrap_{}(x, reverse_axes, read_only, stat, errmsg)",
            kind.name
        );
        code += &procedure(&head, Some("t"), &lines);
    }
    for (name, Kind { ty, dtype, .. }, rank) in pointers() {
        let (dims, extents) = match rank {
            0 => (String::new(), ""),
            _ => (
                format!("({})", joined(0..rank, |_| ":".into())),
                ", extents",
            ),
        };
        let lines = [
            SELF,
            &format!("{ty}, intent(out), pointer :: p{dims}"),
            REVERSE,
            READ_ONLY,
            stat,
            errmsg,
            "type(c_ptr) :: first",
            &format!("integer(int64) :: extents({rank})"),
            &format!(
                "call locate(self, {dtype}, first, extents, reverse_axes, read_only, stat, errmsg)"
            ),
            "nullify (p)",
            &format!("if (c_associated(first)) call c_f_pointer(first, p{extents})"),
        ];
        let head = format!("{name}(self, p, reverse_axes, read_only, stat, errmsg)");
        code += &procedure(&head, None, &lines);
    }
    code
}

pub fn program_bindings() -> String {
    let of = |name: &str, kinds| {
        let specifics = pairs(kinds).map(|(x, y)| format!("{name}_{}_{}", x.name, y.name));
        binding(name, specifics)
    };
    of("run", ALL) + &of("gradient", REALS)
}

pub fn program_procedures() -> String {
    const SELF: &str = "class(tx_program), intent(in) :: self";
    let [stat, errmsg] = STAT;
    let mut code = String::new();
    for (x, y) in pairs(ALL) {
        let lines = [
            SELF,
            &array(x, "in", "x"),
            &array(y, "inout", "y"),
            stat,
            errmsg,
            "type(tx_array) :: arrays(2)",
            "call describe(x, arrays(1))",
            "call describe(y, arrays(2))",
            "call run_pair(self, arrays, stat, errmsg)",
        ];
        let head = format!("run_{}_{}(self, x, y, stat, errmsg)", x.name, y.name);
        code += &procedure(&head, None, &lines);
    }
    for (x, y) in pairs(REALS) {
        let lines = [
            SELF,
            &array(x, "in", "x"),
            &array(y, "inout", "y"),
            &array(x, "inout", "dx"),
            &format!("{}, intent(in), target, optional :: dy(..)", y.ty),
            stat,
            errmsg,
            "type(tx_array) :: arrays(4)",
            "call describe(x, arrays(1))",
            "call describe(y, arrays(2))",
            "call describe(dx, arrays(3))",
            "if (present(dy)) call describe(dy, arrays(4))",
            "call gradient_pair(self, arrays, present(dy), stat, errmsg)",
        ];
        let head = format!(
            "gradient_{}_{}(self, x, y, dx, dy, stat, errmsg)",
            x.name, y.name
        );
        code += &procedure(&head, None, &lines);
    }
    code
}
