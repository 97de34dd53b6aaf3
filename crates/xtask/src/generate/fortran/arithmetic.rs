//! Fortran's operators on tensors and numbers.

use super::kinds::NUMBERS;
use super::{generic, procedure};
use crate::generate::joined;

/// Each symbol, its entry, and the entry that takes a number on its left, with its arguments.
const SYMBOLS: [(&str, &str, &str, &str); 11] = [
    ("+", "add", "add_scalar", "b, a"),
    ("-", "sub", "scalar_sub", "a, b"),
    ("*", "mul", "mul_scalar", "b, a"),
    ("/", "div", "scalar_div", "a, b"),
    ("**", "pow", "scalar_pow", "a, b"),
    ("==", "equal", "equal_scalar", "b, a"),
    ("/=", "not_equal", "not_equal_scalar", "b, a"),
    ("<", "less", "greater_scalar", "b, a"),
    ("<=", "less_equal", "greater_equal_scalar", "b, a"),
    (">", "greater", "less_scalar", "b, a"),
    (">=", "greater_equal", "less_equal_scalar", "b, a"),
];
const TENSOR: &str = "type(tx_tensor)";

pub fn code() -> String {
    let (mut used, mut generics) = (vec!["tx_neg".to_owned()], String::new());
    let mut functions = function("negated", &[("a", TENSOR)], &["c = tx_neg(a)".into()]);
    for (symbol, entry, reflected, order) in SYMBOLS {
        let mut specifics = vec![format!("{entry}_any")];
        let choice = [
            "select type (b)".into(),
            "class is (tx_tensor)".into(),
            format!("  c = tx_{entry}(a, b)"),
            "class default".into(),
            format!("  c = tx_{entry}_scalar(a, b)"),
            "end select".into(),
        ];
        functions += &function(&specifics[0], &[("a", TENSOR), ("b", "class(*)")], &choice);
        for kind in NUMBERS {
            let name = format!("{}_{entry}", kind.name);
            let call = format!("c = tx_{reflected}({order})");
            functions += &function(&name, &[("a", kind.ty), ("b", TENSOR)], &[call]);
            specifics.push(name);
        }
        specifics.extend((symbol == "-").then(|| "negated".into()));
        generics += &generic(&format!("operator({symbol})"), specifics);
        used.extend([entry, &format!("{entry}_scalar"), reflected].map(|e| format!("tx_{e}")));
    }
    used.sort();
    used.dedup();
    format!(
        "!> Arithmetic and comparisons, between two tensors or a tensor and a number.
module tensorx_arithmetic
  use, intrinsic :: iso_fortran_env, only: int32, int64, real32, real64
  use tensorx_tensors, only: tx_tensor
  use tensorx_operators, only: {}
  implicit none (type, external)
  private
  public :: {}

{generics}contains

{functions}end module tensorx_arithmetic\n",
        used.join(", "),
        joined(SYMBOLS, |row| format!("operator({})", row.0))
    )
}

fn function(name: &str, args: &[(&str, &str)], body: &[String]) -> String {
    let declared = args
        .iter()
        .map(|(arg, ty)| format!("{ty}, intent(in) :: {arg}"));
    let mut lines: Vec<_> = declared.collect();
    lines.push(format!("{TENSOR} :: c"));
    lines.extend_from_slice(body);
    let head = format!("{name}({})", joined(args, |arg| arg.0.into()));
    procedure(&head, Some("c"), &lines)
}
