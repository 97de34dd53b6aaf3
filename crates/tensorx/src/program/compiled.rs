//! Models that PyTorch's AOTInductor has compiled into a `.pt2` package.

use tempfile::TempDir;

use super::cpp_text::string_in;
use super::interface::{Nesting, Port, Ports, TENSOR};
use super::layout::{has_strides, restrided};
use super::package::Package;
use super::runner::{Runner, blame_the_gpu};
use super::signature::Signature;
use super::target;
use super::tree::describe;
use super::written::{may_write_on_gpu, written_inputs};
use crate::call::{Site, check_writable, tensor_list};
use crate::container::Source;
use crate::error::fail;
use crate::guest::CLocale;
use crate::{Arg, Device, ErrorKind, Result, Tensor, TensorError, TensorOptions, Value, cuda};

#[derive(Debug)]
pub(super) struct Compiled {
    runner: Runner,
    signature: Signature,
    pub ports: Ports,
    /// The inputs that its code is seen to write.
    written: Vec<usize>,
    /// Whether it may write to others.
    may_write: bool,
    /// Absent if the package does not state it.
    nesting: Option<Nesting>,
    device: Device,
    /// A GPU's kernels are read from their files at their first use.
    _files: Option<TempDir>,
}

impl Compiled {
    pub fn load(file: Source, model: Option<&str>, device: Device) -> Result<Self> {
        static LOAD: Site = Site::new("", "tensorx::load_program");
        let mut package = Package::open(file, model)?;
        let source = package.wrapper_source()?;
        let metadata = package.metadata()?;
        target::check(&metadata, &source, device)?;
        if device != Device::CPU {
            target::check_gpu(&metadata, &source, &package.kernel_headers()?, device)?;
            cuda::check_usable(device.device_id)?;
            cuda::watch_for_captures(device.device_id)?;
        }
        let signature = Signature::read(&source, &package.kernel_source()?)?;
        if device != Device::CPU && !signature.states_devices {
            crate::warning::warn(
                "this PyTorch's packages do not say which device each input is on, so all are taken to be on the GPU; a model that takes one on the CPU must be exported with a later version",
            );
        }
        if signature.lacks_weights && !package.has_weights_file() {
            fail!(
                Unsupported,
                "its weights are not in its compiled code; export it without package_constants_in_so=False"
            );
        }
        // This fails with the reason if the device cannot be used.
        Tensor::zeros(
            &[1],
            TensorOptions {
                device,
                ..TensorOptions::default()
            },
        )?;
        let files = package.unpack()?;
        // It may load more of libtorch, which then reads its schemas.
        let _locale = CLocale::new();
        let runner = LOAD
            .call([
                files.library.as_str().into(),
                files.weights.as_deref().into(),
                device.into(),
            ])
            .map_err(|error| match device {
                Device::CPU => explain_failure_to_link(error),
                _ => blame_the_gpu(explain_failure_to_link(error)),
            })?;
        let runner = Runner::new(runner, device);
        signature.warn_of_guesses();
        let specs = string_in(&source, "in_spec_").zip(string_in(&source, "out_spec_"));
        let nesting = specs.and_then(|(given, got)| Nesting::parse(&given, &got, &[]).ok());
        Ok(Self {
            ports: ports(&source, &signature, nesting.as_ref()),
            written: written_inputs(&source, signature.input_count()),
            may_write: device == Device::CPU || may_write_on_gpu(&source),
            runner,
            signature,
            nesting,
            device,
            _files: (device != Device::CPU).then_some(files.folder),
        })
    }

    /// Gives a tensor or `None` for each output.
    pub fn run(&self, inputs: &[&Tensor]) -> Result<Vec<Value>> {
        static RUN: Site = Site::new("", "tensorx::run_program");
        let layouts = self.signature.check(inputs, self.device)?;
        let about = |index| move |error: TensorError| error.about(format_args!("input {index}"));
        let mut passed = Vec::with_capacity(inputs.len());
        let mut copied = Vec::new();
        for (index, (input, strides)) in inputs.iter().zip(&layouts).enumerate() {
            let input = input.detach().map_err(about(index))?;
            if is_usable(&input, strides) {
                if self.written.contains(&index) {
                    input.count_a_write()?;
                }
                passed.push(input);
            } else {
                passed.push(restrided(&input, strides).map_err(about(index))?);
                copied.push((index, input));
            }
        }
        let list = tensor_list(&passed);
        let run = |runner: &_| RUN.call([Arg::object(runner), Arg::List(&list)]);
        let outputs: Value = self.runner.run(run)?;
        for (index, input) in copied {
            self.write_back(index, &input, &passed[index])?;
        }
        Ok(outputs.into_list().unwrap_or_default())
    }

    /// Copies back to an input whatever the model may have written to its copy. `written` cannot be
    /// relied on here: it may miss a write by a GPU kernel or by an operator.
    fn write_back(&self, index: usize, input: &Tensor, copy: &Tensor) -> Result<()> {
        static UNCOUNTED: Site = Site::new("", "aten::data");
        // To compare the two on a GPU would be to wait for it.
        if !input.device().is_host_accessible() {
            if !self.may_write {
                return Ok(());
            }
            if check_writable(input).is_ok() {
                // Write without telling autograd. The values may not have changed, and then a
                // backward pass that saved them must still work.
                let same: Tensor = UNCOUNTED.call([input.into()])?;
                return same.copy_(copy);
            }
            if cuda::is_captured(input.device()) {
                fail!(
                    ReadOnly,
                    "the model may write to input {index}, which cannot be written, and a graph cannot check that it does not; give a copy"
                );
            }
        }
        if input.same_bytes(copy)? {
            return Ok(());
        }
        let outcome = input.copy_(copy);
        outcome.map_err(|error| error.about(format_args!("the model writes to input {index}")))
    }

    /// As [`run`](Self::run), for a caller that expects autograd to record the call. A compiled
    /// package cannot be recorded, so an input that requires a gradient is refused. Otherwise that
    /// gradient would silently lack this model's term.
    pub fn run_beside_autograd(&self, inputs: &[&Tensor]) -> Result<Vec<Value>> {
        for (index, input) in inputs.iter().enumerate() {
            if input.requires_grad()? && crate::is_grad_enabled()? {
                fail!(
                    Unsupported,
                    "input {index} requires a gradient, and a compiled package has none; detach it, or load the archive from torch.export.save"
                );
            }
        }
        self.run(inputs)
    }

    pub fn call(&self, args: &[Value], keywords: &[(&str, Value)]) -> Result<Value> {
        let Some(nesting) = &self.nesting else {
            fail!(
                Unsupported,
                "the package does not state how its inputs are nested; run it on a flat list"
            );
        };
        let leaves = nesting.flatten(args, keywords)?;
        let mut inputs = Vec::new();
        for leaf in &leaves {
            match leaf {
                Value::Tensor(tensor) => inputs.push(tensor),
                Value::None => {}
                other => fail!(
                    Unsupported,
                    "a package does not record the constants that it was compiled for, so it cannot check {}; give None in its place",
                    describe(other)
                ),
            }
        }
        let outputs = self.run_beside_autograd(&inputs)?;
        Ok(nesting.result.fill(&mut outputs.into_iter()))
    }
}

fn ports(source: &str, signature: &Signature, nesting: Option<&Nesting>) -> Ports {
    let names = |stated: Option<Vec<String>>, count: usize| {
        let numbers = || (0..count).map(|index| index.to_string()).collect();
        let names = stated.filter(|names| names.len() == count);
        names.unwrap_or_else(numbers).into_iter().enumerate()
    };
    // The code never fills the place of an output that is `None`.
    let places = source.split("output_handles[").skip(1);
    let places = places.filter_map(|rest| rest.split_once(']')?.0.parse().ok());
    let filled: std::collections::HashSet<usize> = places.collect();
    let input = |(index, name)| Port {
        dtype: Some(signature.dtype(index)),
        dims: Some(signature.dims(index)),
        ..Port::new(name, TENSOR)
    };
    let output = |(index, name)| match filled.contains(&index) {
        true => Port::new(name, TENSOR),
        false => Port::constant(name, Value::None),
    };
    let inputs = names(nesting.map(Nesting::input_names), signature.input_count());
    let outputs = names(nesting.map(Nesting::output_names), signature.output_count);
    Ports::new(inputs.map(input).collect(), outputs.map(output).collect())
}

/// A package does not record which PyTorch compiled it. A failure to link is the sign that it was
/// another version.
fn explain_failure_to_link(error: TensorError) -> TensorError {
    let text = error.cause_text();
    let Some((_, symbol)) = text.split_once("undefined symbol: ") else {
        return error;
    };
    TensorError::new(
        ErrorKind::Unsupported,
        format_args!(
            "it was built for another PyTorch: this libtorch lacks {symbol}; export it again with the version that runs it"
        ),
    )
}

/// Compiled code steps through memory by the strides that it was exported with, and asks for a
/// writable pointer even to read.
fn is_usable(input: &Tensor, strides: &[i64]) -> bool {
    has_strides(input, strides)
        && !input.is_read_only()
        && !input.needs_snapshot()
        && input.data_ptr().is_ok()
}
