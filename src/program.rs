//! Models from PyTorch.

use std::ffi::{c_char, c_void};

use smallvec::SmallVec;
use tensorx::{Port, Program, Result, Tensor, Value};

use crate::inputs::{self, bad_argument, borrow_all, non_null, slice, string};
use crate::outputs::{Buffer, Handle, HandleOut, Out};
use crate::safetensors::named_tensors;
use crate::status::{guard, tx_status};
use crate::types::{tx_device, tx_tensor};
use crate::value::{tx_value, tx_value_none};
use crate::weights::tx_weights;

/// An archive from `torch.export.save`.
pub const TX_PROGRAM_EXPORTED: i32 = 1;
/// A module from `torch.jit.save`.
pub const TX_PROGRAM_TORCHSCRIPT: i32 = 2;
/// A package from `torch._inductor.aoti_compile_and_package`.
pub const TX_PROGRAM_COMPILED: i32 = 3;

/// A model from PyTorch, which needs no Python. Several threads may run one at once, though the runs
/// of a compiled package take turns. A change to its weights must not overlap another thread's run.
pub struct tx_program(Program);

impl Handle<tx_program> for Program {
    fn into_handle(self) -> *mut tx_program {
        Box::into_raw(Box::new(tx_program(self)))
    }
}

unsafe fn loaded<'a>(program: *const tx_program) -> Result<&'a Program> {
    // SAFETY: the header's pointer conventions.
    Ok(unsafe { &non_null(program, "program")?.as_ref().0 })
}

unsafe fn optional_string<'a>(text: *const c_char, name: &str) -> Result<Option<&'a str>> {
    // SAFETY: the header's pointer conventions.
    let text = (!text.is_null()).then(|| unsafe { string(text, name) });
    text.transpose()
}

/// Loads an exported archive, a TorchScript module or a compiled package onto `device`. The contents
/// tell which it is. `model_or_null` picks one of several models in a `.pt2` file, or a method of a
/// TorchScript module.
///
/// A model file is a program, and a compiled package holds native code: load only what you trust.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_program_load(
    path: *const c_char,
    model_or_null: *const c_char,
    device: tx_device,
    out: *mut *mut tx_program,
) -> tx_status {
    // SAFETY: the header's pointer conventions; the caller trusts the package.
    guard("program_load", || unsafe {
        let out = HandleOut::new(out, "out")?;
        let path = inputs::path(path, "path")?;
        let model = optional_string(model_or_null, "model_or_null")?;
        out.put(Program::load(path, model, device.into())?)
    })
}

/// As `tx_program_load`, from a file's contents. They are not needed afterwards.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_program_from_bytes(
    bytes: *const c_void,
    size: usize,
    model_or_null: *const c_char,
    device: tx_device,
    out: *mut *mut tx_program,
) -> tx_status {
    // SAFETY: the header's pointer conventions; the caller trusts the contents.
    guard("program_from_bytes", || unsafe {
        let out = HandleOut::new(out, "out")?;
        let bytes = inputs::contents(bytes, size)?;
        let model = optional_string(model_or_null, "model_or_null")?;
        out.put(Program::from_bytes(bytes, model, device.into())?)
    })
}

/// Releases a program; NULL is fine. Its outputs stay valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_program_release(program: *mut tx_program) {
    if !program.is_null() {
        // SAFETY: the box from `into_handle`, released once.
        drop(unsafe { Box::from_raw(program) });
    }
}

/// How many tensors `tx_program_run` takes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_program_input_count(
    program: *const tx_program,
    out: *mut usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("program_input_count", || unsafe {
        Out::new(out, "out")?.put(loaded(program)?.input_count())
    })
}

/// How many tensors `tx_program_run` gives.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_program_output_count(
    program: *const tx_program,
    out: *mut usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("program_output_count", || unsafe {
        Out::new(out, "out")?.put(loaded(program)?.output_count())
    })
}

/// What it was loaded from: one of the `TX_PROGRAM_` values.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_program_kind(program: *const tx_program, out: *mut i32) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("program_kind", || unsafe {
        Out::new(out, "out")?.put(loaded(program)?.kind() as i32)
    })
}

/// Puts what `make` gives in `out`, which is none after a failure.
unsafe fn put_value(out: *mut tx_value, make: impl FnOnce() -> Result<Value>) -> Result<()> {
    // SAFETY: the header's pointer conventions.
    let (cleared, out) = unsafe { (Out::new(out, "out")?, Out::new(out, "out")?) };
    match make() {
        Ok(value) => out.put(value),
        Err(error) => cleared.put(tx_value_none()).and(Err(error)),
    }
}

fn described(ports: &[Port]) -> Value {
    Value::List(ports.iter().map(Port::to_value).collect())
}

/// A list with a dict for each input, in the order of a flat list. Free it with `tx_value_release`.
///
/// The keys are "name"; "type", such as "Tensor" or "int"; "dtype"; "shape", with a string such as
/// "2*s0" for a dim that may vary; "min" and "max", the bounds of each dim; and "value", for an
/// input that the export fixed. What the file does not state is none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_program_inputs(
    program: *const tx_program,
    out: *mut tx_value,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("program_inputs", || unsafe {
        put_value(out, || Ok(described(loaded(program)?.inputs())))
    })
}

/// As `tx_program_inputs`, for its outputs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_program_outputs(
    program: *const tx_program,
    out: *mut tx_value,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("program_outputs", || unsafe {
        put_value(out, || Ok(described(loaded(program)?.outputs())))
    })
}

unsafe fn run_flat(
    run: fn(&Program, &[Tensor]) -> Result<Vec<Tensor>>,
    program: *const tx_program,
    (inputs, inputs_count): (*const *mut tx_tensor, usize),
    out: Buffer<*mut tx_tensor>,
) -> Result<()> {
    // SAFETY: the header's pointer conventions; `reserve` has checked the room for the outputs.
    unsafe {
        let program = loaded(program)?;
        // The outputs may go to the array that holds the inputs.
        let inputs = borrow_all(inputs, inputs_count, "inputs")?.to_vec();
        let outputs = program.output_count();
        match out.reserve(outputs, 0)? {
            Some(items) => {
                (0..outputs).for_each(|i| items.add(i).write_unaligned(std::ptr::null_mut()))
            }
            None if outputs > 0 => return Ok(()),
            None => {}
        }
        out.put(run(program, &inputs)?)
    }
}

/// Runs the model, unless `buffer` is NULL or too small for its outputs. Inputs and outputs are
/// flat lists: the tensors of the exported arguments, then of the keywords, with nested ones in
/// order. A number is a tensor with no dims. `None`, strings and inputs that the export fixed are
/// left out. Autograd does not record it.
///
/// Each input's dtype, device and shape is checked first, as far as the file states them. An input
/// whose layout the model cannot take is copied.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_program_run(
    program: *const tx_program,
    inputs: *const *mut tx_tensor,
    inputs_count: usize,
    buffer: *mut *mut tx_tensor,
    capacity: usize,
    count: *mut usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("program_run", || unsafe {
        let out = Buffer::new(buffer, capacity, count)?;
        run_flat(Program::run, program, (inputs, inputs_count), out)
    })
}

/// As `tx_program_run`, but autograd records it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_program_forward(
    program: *const tx_program,
    inputs: *const *mut tx_tensor,
    inputs_count: usize,
    buffer: *mut *mut tx_tensor,
    capacity: usize,
    count: *mut usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("program_forward", || unsafe {
        let out = Buffer::new(buffer, capacity, count)?;
        run_flat(Program::forward, program, (inputs, inputs_count), out)
    })
}

/// Calls the model as Python would, with nested arguments and then those from `tx_value_keyword`.
/// Autograd records it. Free the nested result with `tx_value_release`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_program_call(
    program: *const tx_program,
    args: *const tx_value,
    args_count: usize,
    out: *mut tx_value,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("program_call", || unsafe {
        put_value(out, || {
            let program = loaded(program)?;
            let (mut positional, mut keywords) = (SmallVec::<[Value; 4]>::new(), Vec::new());
            for arg in slice(args, args_count, "args")? {
                match optional_string(arg.keyword, "keyword")? {
                    Some(name) => keywords.push((name, arg.to_nested(0)?)),
                    None if keywords.is_empty() => positional.push(arg.to_nested(0)?),
                    None => return Err(bad_argument("args", "has a positional after a keyword")),
                }
            }
            program.call(&positional, &keywords)
        })
    })
}

/// The model's own parameters, by PyTorch's names and sorted by them, byte by byte. A tied one comes
/// once. They require no gradient until `tx_program_set_requires_grad`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_program_parameters(
    program: *const tx_program,
    out: *mut *mut tx_weights,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("program_parameters", || unsafe {
        HandleOut::new(out, "out")?.put(loaded(program)?.parameters()?)
    })
}

/// The model's own buffers, by PyTorch's names.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_program_buffers(
    program: *const tx_program,
    out: *mut *mut tx_weights,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("program_buffers", || unsafe {
        HandleOut::new(out, "out")?.put(loaded(program)?.buffers()?)
    })
}

/// Sets, in place, whether every floating or complex parameter requires a gradient.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_program_set_requires_grad(
    program: *const tx_program,
    flag: bool,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("program_set_requires_grad", || unsafe {
        loaded(program)?.set_requires_grad(flag)
    })
}

/// The parameters and persistent buffers under all their names, on the model's own memory but
/// outside any graph.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_program_state_dict(
    program: *const tx_program,
    out: *mut *mut tx_weights,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("program_state_dict", || unsafe {
        HandleOut::new(out, "out")?.put(loaded(program)?.state_dict()?)
    })
}

/// Copies new values into every tensor of the state dict. A tied one needs only one of its names,
/// and floating dtypes are cast. If they do not fit, nothing changes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_program_load_state_dict(
    program: *const tx_program,
    names: *const *const c_char,
    tensors: *const *mut tx_tensor,
    count: usize,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("program_load_state_dict", || unsafe {
        loaded(program)?.load_state_dict(&named_tensors(names, tensors, count)?)
    })
}

/// Saves the model with its present weights, as the kind of file that it was loaded from. If saving
/// fails or the process is killed, any old file at `path` is left intact.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_program_save(
    program: *const tx_program,
    path: *const c_char,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("program_save", || unsafe {
        loaded(program)?.save(inputs::path(path, "path")?)
    })
}

/// A list with the names of a TorchScript module's methods. The other kinds have only "forward".
/// Free it with `tx_value_release`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_program_method_names(
    program: *const tx_program,
    out: *mut tx_value,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("program_method_names", || unsafe {
        put_value(out, || {
            let names = loaded(program)?.method_names()?;
            Ok(Value::List(names.into_iter().map(Value::Str).collect()))
        })
    })
}

/// A program that runs another method of the same module, on the same weights.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_program_method(
    program: *const tx_program,
    name: *const c_char,
    out: *mut *mut tx_program,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("program_method", || unsafe {
        HandleOut::new(out, "out")?.put(loaded(program)?.method(string(name, "name")?)?)
    })
}

/// Puts a TorchScript module in training or evaluation mode. The other kinds refuse, since their
/// mode was fixed at export.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tx_program_set_training(
    program: *const tx_program,
    flag: bool,
) -> tx_status {
    // SAFETY: the header's pointer conventions.
    guard("program_set_training", || unsafe {
        loaded(program)?.set_training(flag)
    })
}
