//! Reads a signature from the checks in a package's source.

use std::collections::HashMap;

use tensorx_dlpack::MAX_RANK;

use super::{Dim, Input, Signature};
use crate::Result;
use crate::error::fail;
use crate::program::cpp_text::{between, items};
use crate::program::expression::{Expression, Operation};

/// Each input's place, by its name in the source.
pub(super) type Names<'a> = HashMap<&'a str, usize>;
pub(super) type Symbols<'a> = HashMap<&'a str, Expression>;

/// For each input, the source of its checks, from its name on. PyTorch 2.7 has them all in one
/// function, and later versions have a function for each input.
fn checks_of_each_input(source: &str) -> impl Iterator<Item = &str> {
    let is_check = |function: &&str| {
        function.starts_with("check_input_") || function.starts_with("__check_inputs_outputs(")
    };
    let functions = source.split("static void ").skip(1).filter(is_check);
    let bodies = functions.filter_map(|function| Some(function.split_once("\n}")?.0));
    bodies.flat_map(|body| body.split(" ConstantHandle ").skip(1))
}

impl Input {
    /// Reads the checks of one input.
    fn read(checks: &str) -> Option<Self> {
        let mut input = Self {
            dtype: between(checks, "= aoti_torch_dtype_", "(")?.parse().ok()?,
            on_cpu: checks.contains("(cpu)"),
            dims: Vec::new(),
            unstated: Vec::new(),
            is_guessed: false,
        };
        for line in checks.lines() {
            let Some(test) = between(line, "if (", ") {") else {
                continue;
            };
            let words: Vec<_> = test.split(' ').collect();
            let (number, relation, subject) = match words[..] {
                [number, "!=", subject] if subject.ends_with(']') => (number, "==", subject),
                [subject, relation @ ("<" | ">"), number] => (number, relation, subject),
                _ => continue,
            };
            let number: i64 = number.parse().ok()?;
            let dim = input.dim(between(subject, "[", "]")?.parse().ok()?)?;
            match relation {
                "<" => dim.min = Some(number),
                ">" => dim.max = Some(number),
                _ if subject.contains("_stride[") => dim.stride = Some(Expression::Number(number)),
                _ => dim.extent = Some(Expression::Number(number)),
            }
        }
        Some(input)
    }

    fn dim(&mut self, index: usize) -> Option<&mut Dim> {
        if (self.dims.len()..MAX_RANK).contains(&index) {
            self.dims.resize(index + 1, Dim::default());
        }
        self.dims.get_mut(index)
    }
}

impl Signature {
    /// From the source of the package's wrapper, and that of its kernels.
    pub fn read(source: &str, kernels: &str) -> Result<Self> {
        match Self::parse(source, kernels) {
            Some(signature) => Ok(signature),
            None => fail!(
                Unsupported,
                "its inputs cannot be read from it, so it was built for another PyTorch, or takes a dtype that tensorx lacks; export it again with the version that runs it"
            ),
        }
    }

    fn parse(source: &str, kernels: &str) -> Option<Self> {
        let header: Vec<_> = items(between(source, ": AOTInductorModelBase(", ") {")?).collect();
        let count = |index: usize| header.get(index)?.parse::<usize>().ok();
        let (mut inputs, mut names) = (Vec::new(), HashMap::new());
        for checks in checks_of_each_input(source) {
            names.insert(checks.split_once(" =")?.0, inputs.len());
            inputs.push(Input::read(checks)?);
        }
        let mut signature = Self {
            inputs,
            output_count: count(1)?,
            lacks_weights: count(2)? > 0 && header.last() == Some(&"false"),
            states_devices: source.contains("_expected_device_type"),
        };
        let body = source.split_once("::run_impl(")?.1;
        let symbols = signature.relate_dims(body, &names)?;
        signature.order_dims(body, kernels, &names, &symbols);
        (signature.inputs.len() == count(0)?).then_some(signature)
    }

    /// The code names each free size after the first dim that has it. PyTorch 2.16 then also states
    /// each input's whole layout in those names.
    fn relate_dims<'a>(&mut self, body: &'a str, names: &Names<'_>) -> Option<Symbols<'a>> {
        let mut symbols = Symbols::new();
        for line in body.lines().map(str::trim) {
            let resolve = |word: &str| match word.split_once("_size[") {
                Some((name, dim)) => Some(Expression::Extent {
                    input: *names.get(name)?,
                    dim: dim.strip_suffix(']')?.parse().ok()?,
                }),
                None => symbols.get(word).cloned(),
            };
            let definition = line.strip_prefix("int64_t ");
            if let Some((name, text)) = definition.and_then(|rest| rest.split_once(" = ")) {
                let text = text.trim_end_matches(';');
                let value = Expression::parse(text, &resolve);
                let Some(value) = value.or_else(|| self.fraction_of_dim(text, &resolve)) else {
                    continue;
                };
                if let Expression::Extent { input, dim } = value {
                    let extent = &mut self.inputs[input].dim(dim)?.extent;
                    extent.get_or_insert_with(|| value.clone());
                }
                symbols.insert(name, value);
            } else if let Some(call) = between(line, "assert_size_stride(", "}, \"input\"")
                && let Some((name, layout)) = call.split_once(", {")
                && let Some(&input) = names.get(name)
            {
                let (extents, strides) = layout.split_once("}, {")?;
                for (index, (extent, stride)) in items(extents).zip(items(strides)).enumerate() {
                    let dim = self.inputs[input].dim(index)?;
                    dim.extent = Expression::parse(extent, &resolve).or(dim.extent.take());
                    dim.stride = Expression::parse(stride, &resolve).or(dim.stride.take());
                }
            }
        }
        Some(symbols)
    }

    /// Older versions compute a symbol from a dim as `(1.0/2.0)*size`, perhaps with a shift. This
    /// records the divisor as that dim's step, and returns the quotient.
    fn fraction_of_dim(
        &mut self,
        text: &str,
        resolve: &dyn Fn(&str) -> Option<Expression>,
    ) -> Option<Expression> {
        let (fraction, size) = text.rsplit_once(".0)*")?;
        let step: i64 = fraction.rsplit_once("(1.0/")?.1.parse().ok()?;
        let size @ Expression::Extent { input, dim } = resolve(size)? else {
            return None;
        };
        self.inputs[input].dim(dim)?.step = Some(step).filter(|step| *step > 0);
        let sides = Box::new([size, Expression::Number(step)]);
        Some(Expression::Binary(Operation::FloorDivide, sides))
    }
}
