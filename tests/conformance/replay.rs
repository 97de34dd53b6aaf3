//! How the replay in Rust makes its inputs, and prints each type of result.

use std::mem::MaybeUninit;

use tensorx::*;

fn input(
    words: &[u64],
    [carrier, dtype]: [&str; 2],
    shape: &[i64],
    strides: Option<&[i64]>,
    read_only: bool,
) -> Tensor {
    let mut words = words.to_vec();
    let mut raw = RawTensor::new(words.as_mut_ptr().cast(), shape, named(carrier));
    (raw.strides, raw.read_only) = (strides, read_only);
    // SAFETY: the file's layouts stay within their memory, which moving the vector does not move.
    let wrapped = unsafe { Tensor::wrap(raw, words) }.unwrap();
    wrapped.to_dtype(named(dtype)).unwrap()
}

fn named<T: std::str::FromStr<Err: std::fmt::Debug>>(name: &str) -> T {
    name.parse().unwrap()
}

trait Shown {
    fn shown(&self) -> String;
}

impl Shown for Tensor {
    fn shown(&self) -> String {
        let (dtype, shape, strides) = (self.dtype(), self.shape(), self.strides());
        let carrier = match dtype.to_string().as_bytes() {
            [b'c', ..] => named("complex128"),
            [b'u', ..] => named("uint64"),
            [b'f', ..] | [_, b'f', ..] => DType::F64,
            _ => DType::I64,
        };
        let size = self.numel() as usize * usize::from(carrier.bits / 8);
        let mut bytes = vec![MaybeUninit::new(0); size];
        self.copy_to_bytes(carrier, &mut bytes).unwrap();
        // SAFETY: each byte was 0 before it was written.
        let word = |at: usize| unsafe { bytes.as_ptr().add(at).cast::<u64>().read_unaligned() };
        let words = Vec::from_iter((0..size).step_by(8).map(word));
        format!(
            r#"{{"dtype": "{dtype}", "shape": {shape:?}, "strides": {strides:?}, "words": {words:?}}}"#
        )
    }
}

macro_rules! shown {
    ($($ty:ty => |$x:pat_param| $text:expr;)+) => {$(
        impl Shown for $ty {
            fn shown(&self) -> String {
                let $x = self;
                $text
            }
        }
    )+};
}

shown! {
    bool => |x| x.to_string();
    i64 => |x| x.to_string();
    f64 => |x| format!(r#"{{"real": {}}}"#, x.to_bits());
    Option<Tensor> => |t| t.as_ref().map_or("null".into(), Shown::shown);
    Vec<Tensor> => |list| format!("[{}]", Vec::from_iter(list.iter().map(Shown::shown)).join(", "));
    Scalar => |x| format!(r#"{{"scalar": {:?}}}"#, match *x {
        Scalar::Bool(flag) => [1, flag.into(), 0, 0],
        Scalar::Int(int) => [2, int as u64, 0, 0],
        Scalar::UInt(int) => [3, int, 0, 0],
        Scalar::Float(real) => [4, 0, real.to_bits(), 0],
        Scalar::Complex(real, imag) => [5, 0, real.to_bits(), imag.to_bits()],
    });
}

fn print(results: &[&dyn Shown]) {
    let results = Vec::from_iter(results.iter().map(|result| result.shown()));
    println!("[{}]", results.join(", "));
}

fn succeeded<T>(outcome: Result<T>) -> Option<T> {
    let print_failure =
        |error: TensorError| println!(r#"{{"statuses": [{}]}}"#, error.kind() as i32);
    outcome.map_err(print_failure).ok()
}
