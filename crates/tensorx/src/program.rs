//! Models that PyTorch's AOTInductor has compiled into a `.pt2` package.

mod expression;
mod package;
mod signature;
mod target;

use std::path::Path;
use std::sync::Arc;

use package::Package;
use signature::Signature;
use tempfile::TempDir;

use crate::backend::Object;
use crate::call::{Site, tensor_list};
use crate::error::fail;
use crate::safetensors::source::at;
use crate::{Arg, Device, ErrorKind, Result, Tensor, TensorError, TensorOptions};

/// A compiled model, from `torch._inductor.aoti_compile_and_package`. It needs no Python. `clone`
/// gives a second handle on it, and runs from several threads take turns.
#[derive(Clone, Debug)]
pub struct Program(Arc<Loaded>);

#[derive(Debug)]
struct Loaded {
    runner: Object,
    signature: Signature,
    device: Device,
    /// A GPU's kernels are read from their files at their first use.
    _files: Option<TempDir>,
}

impl Program {
    /// Loads a package that was compiled for `device`'s type. `model` picks one of several in it.
    ///
    /// # Safety
    /// A package holds native code, which this runs. It must be trusted as a library is.
    pub unsafe fn load(
        path: impl AsRef<Path>,
        model: Option<&str>,
        device: Device,
    ) -> Result<Self> {
        let path = path.as_ref();
        match load(path, model, device) {
            Ok(loaded) => Ok(Self(Arc::new(loaded))),
            Err(error) => Err(at(path, error).within("program_load")),
        }
    }

    /// How many tensors [`run`](Self::run) takes.
    pub fn input_count(&self) -> usize {
        self.0.signature.input_count()
    }

    /// How many tensors [`run`](Self::run) gives.
    pub fn output_count(&self) -> usize {
        self.0.signature.output_count
    }

    /// Runs the model. Inputs and outputs are flat lists: the tensors of the exported arguments,
    /// then of the keywords, with nested ones in order. Autograd does not record it.
    ///
    /// Each input's dtype, device and shape is checked first. One that is read-only, or is laid out
    /// otherwise than at export, goes through a copy.
    pub fn run(&self, inputs: &[impl std::borrow::Borrow<Tensor>]) -> Result<Vec<Tensor>> {
        let inputs: Vec<&Tensor> = inputs.iter().map(|input| input.borrow()).collect();
        self.0
            .run(&inputs)
            .map_err(|error| error.within("program_run"))
    }
}

fn load(path: &Path, model: Option<&str>, device: Device) -> Result<Loaded> {
    static LOAD: Site = Site::new("", "tensorx::load_program");
    let mut package = Package::open(path, model)?;
    let source = package.wrapper_source()?;
    target::check(&package.metadata()?, &source, device)?;
    let signature = Signature::read(&source)?;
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
    let runner = LOAD
        .call([
            files.library.as_str().into(),
            files.weights.as_deref().into(),
            device.into(),
        ])
        .map_err(explain_failure_to_link)?;
    Ok(Loaded {
        runner,
        signature,
        device,
        _files: (device != Device::CPU).then_some(files.folder),
    })
}

/// A package does not record its PyTorch. One from another shows itself by what it links to.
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

impl Loaded {
    fn run(&self, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        static RUN: Site = Site::new("", "tensorx::run_program");
        let layouts = self.signature.check(inputs, self.device)?;
        let about = |index| move |error: TensorError| error.about(format_args!("input {index}"));
        let mut passed = Vec::with_capacity(inputs.len());
        let mut copied = Vec::new();
        for (index, (input, strides)) in inputs.iter().zip(&layouts).enumerate() {
            let input = input.detach().map_err(about(index))?;
            if is_usable(&input, strides) {
                passed.push(input);
            } else {
                passed.push(self.copy_of(&input, strides).map_err(about(index))?);
                copied.push((index, input));
            }
        }
        let outputs = RUN.call([Arg::object(&self.runner), Arg::List(&tensor_list(&passed))])?;
        // Nothing in a package says which inputs the model writes.
        for (index, input) in copied {
            if !input.same_bytes(&passed[index])? {
                input.copy_(&passed[index]).map_err(|error| {
                    error.about(format_args!("the model writes to input {index}"))
                })?;
            }
        }
        Ok(outputs)
    }

    fn copy_of(&self, input: &Tensor, strides: &[i64]) -> Result<Tensor> {
        static EMPTY: Site = Site::new("", "aten::empty_strided");
        let copy: Tensor = EMPTY.call([
            input.shape().into(),
            strides.into(),
            input.dtype().into(),
            Arg::Default,
            self.device.into(),
        ])?;
        copy.copy_(input)?;
        Ok(copy)
    }
}

/// Compiled code steps through memory by the strides that it was exported with, and asks for a
/// writable pointer even to read.
fn is_usable(input: &Tensor, strides: &[i64]) -> bool {
    let mut axes = input.shape().iter().zip(input.strides()).zip(strides);
    axes.all(|((extent, actual), wanted)| *extent <= 1 || actual == wanted)
        && !input.is_read_only()
        && !input.needs_snapshot()
        && input.data_ptr().is_ok()
}
