//! Models from PyTorch: exported archives, TorchScript modules and compiled packages.

mod compiled;
mod cpp_text;
mod exported;
mod expression;
mod interface;
mod layout;
mod package;
mod runner;
mod script;
mod signature;
mod state;
mod stepping;
mod target;
mod tree;
mod written;

use std::borrow::{Borrow, Cow};
use std::path::Path;
use std::sync::Arc;

use compiled::Compiled;
use exported::Exported;
use interface::Ports;
pub use interface::{Port, PortDim};
use script::Script;
use state::State;

use crate::container::{Kind, Region, Source, Zip, at};
use crate::error::fail;
use crate::tensor::LibtorchDevice;
use crate::{Device, NoGrad, Result, Tensor, Value, Weights};

/// A model from PyTorch, which needs no Python. `clone` gives a second handle on it.
///
/// Several threads may run one at once, though the runs of a compiled package take turns. A change
/// to its parameters or buffers must not overlap another thread's run.
#[derive(Clone, Debug)]
pub struct Program(Arc<Model>);

/// What a [`Program`] was loaded from. The numbers are the C constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(i32)]
pub enum ProgramKind {
    /// An archive from `torch.export.save`.
    Exported = 1,
    /// A module from `torch.jit.save`.
    TorchScript = 2,
    /// A package from `torch._inductor.aoti_compile_and_package`.
    Compiled = 3,
}

#[derive(Debug)]
#[allow(clippy::large_enum_variant)]
enum Model {
    Exported(Exported),
    Script(Script),
    Compiled(Compiled),
}

impl Model {
    /// Loads an exported archive or a TorchScript module. Returns `None` for anything else, which
    /// [`Compiled`] then loads or refuses with a reason.
    fn interpreted(file: Region<'_>, name: Option<&str>, device: Device) -> Result<Option<Self>> {
        let mut zip = Zip::open(file.clone())?;
        let compiled = |name| format!("data/aotinductor/{name}");
        let folder = compiled(name.map_or(String::new(), |name| format!("{name}/")));
        let is_exported = !exported::models(&zip).is_empty();
        let is_script = zip.folder_of("constants.pkl").is_some();
        if zip.names().iter().any(|file| file.contains(&folder)) || !(is_exported || is_script) {
            return Ok(None);
        }
        if device.for_libtorch()? != device {
            fail!(Unsupported, "programs run on the CPU or CUDA, not {device}");
        }
        Ok(Some(if is_exported {
            Self::Exported(Exported::load(&mut zip, name, device)?)
        } else {
            Self::Script(Script::load(&file, &mut zip, name, device)?)
        }))
    }

    fn of_source(source: Source, name: Option<&str>, device: Device) -> Result<Self> {
        if source.kind()? == Kind::Zip
            && let Some(model) = Self::interpreted(Region::of_file(&source), name, device)?
        {
            return Ok(model);
        }
        Compiled::load(source, name, device).map(Self::Compiled)
    }

    fn of_bytes(bytes: &[u8], name: Option<&str>, device: Device) -> Result<Self> {
        if bytes.starts_with(b"PK\x03\x04")
            && let Some(model) = Self::interpreted(Region::of_bytes(bytes), name, device)?
        {
            return Ok(model);
        }
        Compiled::load(Source::of_bytes(bytes)?, name, device).map(Self::Compiled)
    }

    fn ports(&self) -> &Ports {
        match self {
            Self::Exported(model) => &model.ports,
            Self::Script(model) => &model.ports,
            Self::Compiled(model) => &model.ports,
        }
    }

    fn forward(&self, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        let ports = self.ports();
        ports.flat(match self {
            Self::Exported(model) => model.run(ports.leaves(inputs)?)?,
            Self::Script(model) => model.run(ports.leaves(inputs)?)?,
            Self::Compiled(model) => model.run_beside_autograd(inputs)?,
        })
    }

    fn run(&self, inputs: &[&Tensor]) -> Result<Vec<Tensor>> {
        self.warn_of_lost_gradient(inputs)?;
        if let Self::Compiled(model) = self {
            return model.ports.flat(model.run(inputs)?);
        }
        let _no_grad = NoGrad::new()?;
        let mut outputs = self.forward(inputs)?;
        // Even with recording off, an output may require a gradient: it may be an input or a
        // parameter, or come from a region that turns recording on.
        for output in &mut outputs {
            if output.requires_grad()? {
                *output = output.detach()?;
            }
        }
        Ok(outputs)
    }

    /// The outputs of `run` are constants, so a gradient by such an input would lack their term. It
    /// is no error, since the caller may never ask for that gradient.
    fn warn_of_lost_gradient(&self, inputs: &[&Tensor]) -> Result<()> {
        for (index, input) in inputs.iter().enumerate() {
            if input.requires_grad()? && crate::is_grad_enabled()? {
                let way_out = match self {
                    Self::Compiled(_) => {
                        "a compiled package has none, so load the archive from torch.export.save"
                    }
                    _ => "use `forward` to record the run",
                };
                crate::warning::warn(&format!(
                    "program_run: input {index} requires a gradient, but none will pass through the model; {way_out}, or detach the input if that is meant"
                ));
                break;
            }
        }
        Ok(())
    }

    fn state(&self) -> Result<Cow<'_, State>> {
        match self {
            Self::Exported(model) => Ok(Cow::Borrowed(&model.state)),
            Self::Script(model) => model.state().map(Cow::Owned),
            Self::Compiled(_) => weights_are_compiled(),
        }
    }
}

fn weights_are_compiled<T>() -> Result<T> {
    fail!(
        Unsupported,
        "a compiled package keeps its weights in its code; load the archive from torch.export.save instead"
    )
}

/// Runs `work` as the public operation `name`.
fn operation<R>(name: &str, work: impl FnOnce() -> Result<R>) -> Result<R> {
    work().map_err(|error| error.within(name))
}

fn borrowed(tensors: &[impl Borrow<Tensor>]) -> smallvec::SmallVec<[&Tensor; 8]> {
    tensors.iter().map(Borrow::borrow).collect()
}

impl Program {
    /// Loads a model onto `device`. The contents tell which kind it is. `model` picks one of several
    /// in a `.pt2` file, or a method of a TorchScript module.
    ///
    /// Its weights are read into memory, so the file may change afterwards.
    ///
    /// # Safety
    /// A compiled package holds native code, which this runs. The other kinds can call any operator
    /// with any arguments; see [`Operator::call`](crate::Operator::call). Load only what you trust.
    pub unsafe fn load(
        path: impl AsRef<Path>,
        model: Option<&str>,
        device: Device,
    ) -> Result<Self> {
        let path = path.as_ref();
        let loaded = Source::open(path).and_then(|file| Model::of_source(file, model, device));
        match loaded {
            Ok(model) => Ok(Self(Arc::new(model))),
            Err(error) => Err(at(path, error).within("program_load")),
        }
    }

    /// As [`load`](Self::load), from a file's contents.
    ///
    /// # Safety
    /// As for [`load`](Self::load).
    pub unsafe fn from_bytes(bytes: &[u8], model: Option<&str>, device: Device) -> Result<Self> {
        operation("program_from_bytes", || {
            Ok(Self(Arc::new(Model::of_bytes(bytes, model, device)?)))
        })
    }

    /// What it was loaded from.
    pub fn kind(&self) -> ProgramKind {
        match &*self.0 {
            Model::Exported(_) => ProgramKind::Exported,
            Model::Script(_) => ProgramKind::TorchScript,
            Model::Compiled(_) => ProgramKind::Compiled,
        }
    }

    /// Its inputs, in the order of a flat list. TorchScript's leave out arguments with defaults.
    pub fn inputs(&self) -> &[Port] {
        &self.0.ports().inputs
    }

    /// Its outputs, in the order of a flat list.
    pub fn outputs(&self) -> &[Port] {
        &self.0.ports().outputs
    }

    /// How many tensors [`run`](Self::run) takes.
    pub fn input_count(&self) -> usize {
        self.0.ports().flat_inputs
    }

    /// How many tensors [`run`](Self::run) gives.
    pub fn output_count(&self) -> usize {
        self.0.ports().flat_outputs
    }

    /// Runs the model. Inputs and outputs are flat lists: the tensors of the exported arguments,
    /// then of the keywords, with nested ones in order. A number is a tensor with no dims. `None`,
    /// strings and inputs that the export fixed are left out. Autograd does not record it.
    ///
    /// Each input's dtype, device and shape is checked first, as far as the file states them. An
    /// input whose layout the model cannot take is copied.
    pub fn run(&self, inputs: &[impl Borrow<Tensor>]) -> Result<Vec<Tensor>> {
        operation("program_run", || self.0.run(&borrowed(inputs)))
    }

    /// As [`run`](Self::run), but autograd records it.
    pub fn forward(&self, inputs: &[impl Borrow<Tensor>]) -> Result<Vec<Tensor>> {
        operation("program_forward", || self.0.forward(&borrowed(inputs)))
    }

    /// Calls the model as Python would, with its nested arguments and keywords, and gives its nested
    /// result. Autograd records it.
    pub fn call(&self, args: &[Value], keywords: &[(&str, Value)]) -> Result<Value> {
        operation("program_call", || match &*self.0 {
            Model::Exported(model) => {
                let outputs = model.run(model.nesting.flatten(args, keywords)?)?;
                Ok(model.nesting.result.fill(&mut outputs.into_iter()))
            }
            Model::Script(model) => model.call(args, keywords),
            Model::Compiled(model) => model.call(args, keywords),
        })
    }

    /// The model's own parameters, by PyTorch's names and sorted by them. A tied one comes once.
    /// They require no gradient until [`set_requires_grad`](Self::set_requires_grad).
    pub fn parameters(&self) -> Result<Weights> {
        operation("program_parameters", || Ok(self.0.state()?.parameters()))
    }

    /// The model's own buffers, by PyTorch's names.
    pub fn buffers(&self) -> Result<Weights> {
        operation("program_buffers", || Ok(self.0.state()?.buffers()))
    }

    /// Sets, in place, whether every floating or complex parameter requires a gradient.
    pub fn set_requires_grad(&self, flag: bool) -> Result<()> {
        operation("program_set_requires_grad", || {
            self.0.state()?.set_requires_grad(flag)
        })
    }

    /// The parameters and persistent buffers under all their names, on the model's own memory but
    /// outside any graph.
    pub fn state_dict(&self) -> Result<Weights> {
        operation("program_state_dict", || self.0.state()?.to_dict())
    }

    /// Copies new values into every tensor of the [`state_dict`](Self::state_dict). A tied one needs
    /// only one of its names, and floating dtypes are cast. If they do not fit, nothing changes.
    pub fn load_state_dict(&self, state: &[(impl AsRef<str>, impl Borrow<Tensor>)]) -> Result<()> {
        operation("program_load_state_dict", || self.0.state()?.load(state))
    }

    /// Saves the model with its present weights, as the kind of file that it was loaded from. If
    /// saving fails or the process is killed, any old file at `path` is left intact.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let saved = match &*self.0 {
            Model::Exported(model) => model.save(path),
            Model::Script(model) => model.save(path),
            Model::Compiled(_) => weights_are_compiled(),
        };
        saved.map_err(|error| at(path, error).within("program_save"))
    }

    /// The names of a TorchScript module's methods. The other kinds have only `forward`.
    pub fn method_names(&self) -> Result<Vec<String>> {
        operation("program_method_names", || match &*self.0 {
            Model::Script(model) => model.method_names(),
            _ => Ok(vec!["forward".into()]),
        })
    }

    /// A program that runs another method of the same module, on the same weights.
    pub fn method(&self, name: &str) -> Result<Self> {
        operation("program_method", || match &*self.0 {
            Model::Script(model) => Ok(Self(Arc::new(Model::Script(model.method(name)?)))),
            _ if name == "forward" => Ok(self.clone()),
            _ => fail!(
                InvalidArgument,
                "it has no method {name:?}; only TorchScript has others than \"forward\""
            ),
        })
    }

    /// Puts a TorchScript module in training or evaluation mode. The other kinds refuse, since their
    /// mode was fixed at export.
    pub fn set_training(&self, flag: bool) -> Result<()> {
        operation("program_set_training", || match &*self.0 {
            Model::Script(model) => model.set_training(flag),
            _ => fail!(
                Unsupported,
                "the model stays in the mode that it was exported in; call train() or eval() before exporting it"
            ),
        })
    }
}
