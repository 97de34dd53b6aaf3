//! TorchScript modules, which libtorch loads and runs.
//!
//! The backend's table has no tuples or dicts. Arguments go to it as their leaves, with a code for
//! each value in turn. Results come back as lists whose first item is a code.

use std::io::{Cursor, Write};
use std::path::Path;
use std::slice;
use std::sync::Arc;

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::interface::{Nesting, Port, Ports, TENSOR};
use super::state::{Member, Role, State};
use super::tree::{Tree, listed, too_deep};
use crate::backend::{Object, Reply};
use crate::call::Site;
use crate::container::{MAX_NESTING, Region, Zip, corrupt, io_error};
use crate::error::{fail, quoted};
use crate::guest::CLocale;
use crate::safetensors::replace;
use crate::{Arg, Device, Result, Tensor, Value};

/// A code is one of these plus `KINDS` times the number of items. A dict's are its keys and values.
const LEAF: i64 = 0;
const TUPLE: i64 = 1;
const LIST: i64 = 2;
const DICT: i64 = 3;
const KINDS: i64 = 4;

/// What `torch.jit.save` got as `_extra_files`, which libtorch's module does not keep. Each name is
/// relative to the archive's folder.
type Extras = Vec<(String, Vec<u8>)>;

/// One method of a module.
#[derive(Debug)]
pub(super) struct Script {
    module: Arc<Object>,
    extras: Arc<Extras>,
    method: String,
    /// Of the arguments that have no default.
    nesting: Nesting,
    pub ports: Ports,
}

impl Script {
    /// `method` is `forward` by default, or the module's only one.
    pub fn load(
        file: &Region<'_>,
        zip: &mut Zip<'_>,
        method: Option<&str>,
        device: Device,
    ) -> Result<Self> {
        static LOAD: Site = Site::new("", "tensorx::load_script");
        // TorchScript is source text, whose numbers libtorch reads and writes by the locale.
        let _locale = CLocale::new();
        let module = LOAD.call([(&file.to_tensor()?).into(), device.into()])?;
        Self::of_module(Arc::new(module), Arc::new(extras(zip)?), method)
    }

    pub fn method(&self, name: &str) -> Result<Self> {
        Self::of_module(self.module.clone(), self.extras.clone(), Some(name))
    }

    fn of_module(module: Arc<Object>, extras: Arc<Extras>, wanted: Option<&str>) -> Result<Self> {
        static DESCRIBE: Site = Site::new("", "tensorx::script_signature");
        let names = method_names(&module)?;
        let method = match (wanted, names.as_slice()) {
            (Some(name), _) => name,
            (None, [only]) => only,
            _ => "forward",
        };
        if !names.iter().any(|name| name == method) {
            fail!(
                InvalidArgument,
                "it has no method {}; name one of {}",
                quoted(method),
                listed(names.iter().map(|name| quoted(name)))
            );
        }
        // Both are values whose leaves are the names of types.
        let reply: Reply = DESCRIBE.call([Arg::object(&module), method.into()])?;
        let mut both = reply.values.into_iter().map(decode);
        let (Some(Value::Dict(arguments)), Some(result)) = (both.next(), both.next()) else {
            fail!(Internal, "the backend described {method} wrongly");
        };
        let (mut input_types, mut output_types) = (Vec::new(), Vec::new());
        let argument = |(name, types): (Value, Value)| {
            let name = name.as_str().unwrap_or_default().to_owned();
            (name, Tree::of(types, &mut input_types))
        };
        let nesting = Nesting {
            positional: arguments.len(),
            arguments: arguments.into_iter().map(argument).collect(),
            result: Tree::of(result, &mut output_types),
        };
        let port = |(name, of): (String, Value)| Port::new(name, of.as_str().unwrap_or_default());
        let inputs = nesting.input_names().into_iter().zip(input_types);
        let mut inputs: Vec<Port> = inputs.map(port).collect();
        // A flat list cannot leave a tensor out, so there an optional one is like any other.
        for input in &mut inputs {
            if input.type_name == "Optional[Tensor]" {
                input.type_name = TENSOR.into();
            }
        }
        let outputs = nesting.output_names().into_iter().zip(output_types);
        Ok(Self {
            ports: Ports::new(inputs, outputs.map(port).collect()),
            method: method.to_owned(),
            module,
            extras,
            nesting,
        })
    }

    pub fn method_names(&self) -> Result<Vec<String>> {
        method_names(&self.module)
    }

    pub fn run(&self, leaves: Vec<Value>) -> Result<Vec<Value>> {
        let (mut leaves, mut outputs) = (leaves.into_iter(), Vec::new());
        let trees = self.nesting.arguments.iter();
        let args: Vec<Value> = trees.map(|(_, tree)| tree.fill(&mut leaves)).collect();
        Tree::of(self.call(&args, &[])?, &mut outputs);
        Ok(outputs)
    }

    pub fn call(&self, args: &[Value], keywords: &[(&str, Value)]) -> Result<Value> {
        static CALL: Site = Site::new("", "tensorx::call_script");
        let mut encoded = Encoded::default();
        for value in args.iter().chain(keywords.iter().map(|pair| &pair.1)) {
            encoded.add(value, 0)?;
        }
        // Many kernels ask for a writable pointer even to read, so read-only tensors go as copies.
        let stand_in = |leaf: &Arg<'_>| match leaf {
            Arg::Tensor(tensor) if tensor.is_read_only() || tensor.needs_snapshot() => {
                tensor.copy().and_then(super::layout::Copied::new).map(Some)
            }
            _ => Ok(None),
        };
        let copies: Vec<_> = encoded.leaves.iter().map(stand_in).collect::<Result<_>>()?;
        let passed = encoded.leaves.iter().zip(&copies);
        let passed = passed.map(|(leaf, copy)| copy.as_ref().map_or(*leaf, |c| (&c.tensor).into()));
        let names: Vec<Arg<'_>> = keywords.iter().map(|pair| pair.0.into()).collect();
        let _locale = CLocale::new();
        let result = CALL.call([
            Arg::object(&self.module),
            self.method.as_str().into(),
            Arg::List(&names),
            Arg::Ints(&encoded.codes),
            Arg::List(&passed.collect::<Vec<_>>()),
        ])?;
        for (leaf, copy) in encoded.leaves.iter().zip(&copies) {
            if let (Arg::Tensor(original), Some(copy)) = (leaf, copy) {
                let written = copy.write_back(original);
                written.map_err(|error| error.about("the model writes to an input"))?;
            }
        }
        Ok(decode(result))
    }

    /// Asked anew each time, since a method may give a buffer another tensor.
    pub fn state(&self) -> Result<State> {
        static STATE: Site = Site::new("", "tensorx::script_state");
        let reply: Reply = STATE.call([Arg::object(&self.module)])?;
        let mut members = Vec::new();
        for (named, role) in reply
            .values
            .into_iter()
            .zip([Role::Parameter, Role::Buffer])
        {
            let Value::Dict(pairs) = decode(named) else {
                fail!(Internal, "the backend described a module's state wrongly");
            };
            members.extend(pairs.into_iter().filter_map(|pair| match pair {
                (Value::Str(name), Value::Tensor(tensor)) => Some(Member { name, role, tensor }),
                _ => None,
            }));
        }
        Ok(State(members))
    }

    pub fn set_training(&self, flag: bool) -> Result<()> {
        static TRAIN: Site = Site::new("", "tensorx::train_script");
        TRAIN.call([Arg::object(&self.module), flag.into()])
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        static SAVE: Site = Site::new("", "tensorx::save_script");
        let _locale = CLocale::new();
        let file: Tensor = SAVE.call([Arg::object(&self.module)])?;
        // SAFETY: the builtin gives dense bytes on the CPU, which outlive the write.
        let bytes =
            unsafe { slice::from_raw_parts(file.data_ptr()?.cast(), file.numel() as usize) };
        let write = |bytes: &[u8]| replace(path, |out| out.write_all(bytes).map_err(io_error));
        if self.extras.is_empty() {
            return write(bytes);
        }
        write(&with_extras(bytes, &self.extras)?)
    }
}

fn extras(zip: &mut Zip<'_>) -> Result<Extras> {
    let root = zip.folder_of("constants.pkl").unwrap_or_default();
    let mut extras = Extras::new();
    for name in zip.names().to_vec() {
        if let Some(inner) = name
            .strip_prefix(&root)
            .filter(|it| it.starts_with("extra/"))
        {
            extras.push((inner.to_owned(), zip.get(&name)?.to_vec()?));
        }
    }
    Ok(extras)
}

fn with_extras(archive: &[u8], extras: &Extras) -> Result<Vec<u8>> {
    let saved = Zip::open(Region::of_bytes(archive))?;
    let root = saved.folder_of("constants.pkl").unwrap_or_default();
    let mut zip = ZipWriter::new_append(Cursor::new(archive.to_vec())).map_err(corrupt)?;
    let options = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored);
    for (name, bytes) in extras {
        let name = format!("{root}{name}");
        if !saved.has(&name) {
            zip.start_file(name, options).map_err(corrupt)?;
            zip.write_all(bytes).map_err(io_error)?;
        }
    }
    Ok(zip.finish().map_err(corrupt)?.into_inner())
}

fn method_names(module: &Object) -> Result<Vec<String>> {
    static NAMES: Site = Site::new("", "tensorx::script_methods");
    let names: Value = NAMES.call([Arg::object(module)])?;
    let names = names.into_list().unwrap_or_default();
    Ok(names
        .iter()
        .filter_map(Value::as_str)
        .map(String::from)
        .collect())
}

#[derive(Default)]
struct Encoded<'a> {
    codes: Vec<i64>,
    leaves: Vec<Arg<'a>>,
}

impl<'a> Encoded<'a> {
    fn add(&mut self, value: &'a Value, depth: usize) -> Result<()> {
        let (kind, items): (i64, Vec<&Value>) = match value {
            Value::Tuple(items) => (TUPLE, items.iter().collect()),
            Value::List(items) => (LIST, items.iter().collect()),
            Value::Dict(pairs) => (DICT, pairs.iter().flat_map(|(k, v)| [k, v]).collect()),
            leaf => {
                self.leaves.push(leaf.as_arg());
                (LEAF, Vec::new())
            }
        };
        if kind != LEAF && depth == MAX_NESTING {
            return too_deep();
        }
        self.codes.push(kind + KINDS * items.len() as i64);
        items
            .into_iter()
            .try_for_each(|item| self.add(item, depth + 1))
    }
}

fn decode(value: Value) -> Value {
    let Value::List(items) = value else {
        return value;
    };
    let mut items = items.into_iter().map(decode);
    match items.next().and_then(|code| code.as_scalar()?.to_i64()) {
        Some(TUPLE) => Value::Tuple(items.collect()),
        Some(DICT) => Value::Dict(std::iter::from_fn(|| items.next().zip(items.next())).collect()),
        _ => Value::List(items.collect()),
    }
}
