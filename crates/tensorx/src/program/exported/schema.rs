//! The JSON in an archive, as far as running it needs. The names are PyTorch's own.

use std::collections::HashMap;

use serde::de::{Error, IgnoredAny, Visitor};
use serde::{Deserialize, Deserializer};

use crate::container::{View, corrupt};
use crate::error::{fail, shortened};
use crate::{DType, Layout, MemoryFormat, Result};

/// The newest version of the schema that this was written from. Later minor ones only add to it.
const KNOWN: Version = Version {
    major: 8,
    minor: 20,
};
/// How deep the graphs of control flow and regions may lie within each other.
pub(super) const MAX_GRAPH_DEPTH: usize = 16;

#[derive(Clone, Copy, Deserialize)]
struct Version {
    major: u32,
    minor: u32,
}

#[derive(Deserialize)]
pub(super) struct Document {
    pub graph_module: Module,
    pub range_constraints: HashMap<String, Range>,
    #[serde(default)]
    pub guards_code: Vec<String>,
    schema_version: Version,
}

impl Document {
    pub fn parse(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            schema_version: Version,
        }
        let parsed = serde_json::from_slice::<Self>(json);
        let version = match &parsed {
            Ok(document) => document.schema_version,
            Err(_) => serde_json::from_slice(json).map_or(KNOWN, |it: Versioned| it.schema_version),
        };
        let Version { major, minor } = version;
        if major < KNOWN.major {
            fail!(
                Unsupported,
                "its schema, {major}.{minor}, is from before PyTorch 2.7; export it again"
            );
        }
        if major > KNOWN.major || (minor > KNOWN.minor && parsed.is_err()) {
            fail!(
                Unsupported,
                "its schema, {major}.{minor}, is newer than the {}.{} that this tensorx reads; update tensorx, or export it with an older PyTorch",
                KNOWN.major,
                KNOWN.minor
            );
        }
        match parsed {
            Err(error) if error.to_string().starts_with("recursion limit") => graphs_too_deep(),
            parsed => parsed.map_err(corrupt),
        }
    }
}

pub(super) fn graphs_too_deep<T>() -> Result<T> {
    fail!(
        Format,
        "its graphs are nested deeper than the limit of {MAX_GRAPH_DEPTH}"
    )
}

#[derive(Clone, Copy, Default, Deserialize)]
pub(super) struct Range {
    pub min_val: Option<i64>,
    pub max_val: Option<i64>,
}

#[derive(Deserialize)]
pub(super) struct Module {
    pub graph: Graph,
    pub signature: Signature,
    pub module_call_graph: Vec<CallEntry>,
}

#[derive(Deserialize)]
pub(super) struct CallEntry {
    pub signature: Option<CallSignature>,
}

#[derive(Deserialize)]
pub(super) struct CallSignature {
    pub in_spec: String,
    pub out_spec: String,
    pub forward_arg_names: Option<Vec<String>>,
}

#[derive(Deserialize)]
pub(super) struct Graph {
    pub inputs: Vec<Argument>,
    pub outputs: Vec<Argument>,
    pub nodes: Vec<Node>,
    pub tensor_values: HashMap<String, TensorMeta>,
    pub sym_int_values: HashMap<String, Size>,
}

#[derive(Deserialize)]
pub(super) struct Node {
    pub target: String,
    pub inputs: Vec<NamedArgument>,
    pub outputs: Vec<Argument>,
    pub metadata: Metadata,
    pub name: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Metadata {
    pub stack_trace: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct NamedArgument {
    /// Empty for a positional argument of an operator that has no schema.
    pub name: String,
    pub arg: Argument,
}

#[derive(Deserialize)]
pub(super) struct Named {
    pub name: String,
}

#[derive(Deserialize)]
pub(super) struct Subgraph {
    pub graph: Graph,
}

/// A node's argument. It also stands for the schema's smaller unions, whose variants are all among
/// these.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(clippy::enum_variant_names)]
pub(super) enum Argument {
    AsNone(IgnoredAny),
    AsBool(bool),
    AsInt(i64),
    AsFloat(Float),
    AsComplex {
        real: Float,
        imag: Float,
    },
    AsString(String),
    AsTensor(Named),
    /// A number that an earlier node computed.
    AsName(String),
    AsSymInt(Box<Argument>),
    AsSymFloat(Box<Argument>),
    AsSymBool(Box<Argument>),
    AsOptionalTensor(Box<Argument>),
    AsBools(Vec<bool>),
    AsInts(Vec<i64>),
    AsFloats(Vec<Float>),
    AsStrings(Vec<String>),
    AsTensors(Vec<Named>),
    AsSymInts(Vec<Argument>),
    #[serde(alias = "as_sym_floats", alias = "as_sym_bools")]
    #[serde(rename = "as_optional_tensors")]
    Several(Vec<Argument>),
    AsScalarType(u32),
    AsMemoryFormat(u32),
    AsLayout(u32),
    AsDevice(Device),
    AsGraph(Box<Subgraph>),
    AsOperator(String),
    /// Kinds of argument that cannot be passed to libtorch through our interface.
    #[serde(alias = "as_nested_tensors", alias = "as_string_to_argument")]
    #[serde(alias = "as_int_lists", alias = "as_float_lists")]
    #[serde(rename = "as_custom_obj")]
    Foreign(IgnoredAny),
}

impl Argument {
    /// The name of the value that it refers to, if it is one.
    pub fn name(&self) -> Option<&str> {
        match self.inner() {
            Self::AsTensor(Named { name }) | Self::AsName(name) => Some(name),
            _ => None,
        }
    }

    /// The names of all the values that it refers to.
    pub fn names(&self) -> Vec<&str> {
        match self {
            Self::AsTensors(all) => all.iter().map(|tensor| &*tensor.name).collect(),
            Self::AsSymInts(all) | Self::Several(all) => all.iter().flat_map(Self::names).collect(),
            single => single.name().into_iter().collect(),
        }
    }

    /// Unwraps a symbolic number or an optional tensor. Any other argument is returned as it is.
    pub fn inner(&self) -> &Self {
        match self {
            Self::AsSymInt(inner)
            | Self::AsSymFloat(inner)
            | Self::AsSymBool(inner)
            | Self::AsOptionalTensor(inner) => inner.inner(),
            _ => self,
        }
    }
}

/// JSON has no infinity or NaN, so those are strings.
#[derive(Clone, Copy)]
pub(super) struct Float(pub f64);

impl<'de> Deserialize<'de> for Float {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(0.0))
    }
}

impl Visitor<'_> for Float {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a float")
    }

    fn visit_f64<E>(self, real: f64) -> Result<Self, E> {
        Ok(Self(real))
    }

    fn visit_i64<E>(self, int: i64) -> Result<Self, E> {
        Ok(Self(int as f64))
    }

    fn visit_u64<E>(self, int: u64) -> Result<Self, E> {
        Ok(Self(int as f64))
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self, E> {
        text.parse().map(Self).map_err(E::custom)
    }
}

#[derive(Deserialize)]
pub(super) struct Device {
    #[serde(rename = "type")]
    pub kind: String,
}

#[derive(Deserialize)]
pub(super) struct TensorMeta {
    pub dtype: u32,
    pub sizes: Vec<Size>,
    pub strides: Vec<Size>,
    pub storage_offset: Size,
    pub device: Device,
    pub layout: u32,
}

impl TensorMeta {
    /// Where a weight lies in its storage.
    pub fn view(&self) -> Result<View> {
        let fixed = |size: &Size| match size {
            Size::AsInt(int) => Ok(*int),
            Size::AsExpr { .. } => Err(corrupt("a weight's layout is not fixed")),
        };
        Ok(View {
            dtype: dtype(self.dtype)?,
            shape: self.sizes.iter().map(fixed).collect::<Result<_>>()?,
            strides: self.strides.iter().map(fixed).collect::<Result<_>>()?,
            offset: fixed(&self.storage_offset)?,
        })
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Size {
    AsInt(i64),
    AsExpr {
        expr_str: String,
        hint: Option<Box<Size>>,
    },
}

impl Size {
    /// What it was in the example that the model was exported with.
    pub fn example(&self) -> Option<i64> {
        match self {
            Self::AsInt(int) => Some(*int),
            Self::AsExpr { hint, .. } => hint.as_ref()?.example(),
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Signature {
    pub input_specs: Vec<InputSpec>,
    pub output_specs: Vec<OutputSpec>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum InputSpec {
    #[serde(alias = "constant_input")]
    UserInput(IgnoredAny),
    Parameter {
        parameter_name: String,
    },
    Buffer {
        buffer_name: String,
        persistent: bool,
    },
    TensorConstant {
        tensor_constant_name: String,
    },
    CustomObj {
        custom_obj_name: String,
    },
    Token(IgnoredAny),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum OutputSpec {
    UserOutput(IgnoredAny),
    #[serde(alias = "parameter_mutation")]
    BufferMutation {
        #[serde(alias = "parameter_name")]
        buffer_name: String,
    },
    UserInputMutation {
        user_input_name: String,
    },
    Token(IgnoredAny),
    /// Only a graph that holds its own backward pass has these.
    #[serde(alias = "gradient_to_parameter", alias = "gradient_to_user_input")]
    LossOutput(IgnoredAny),
}

/// The list of an archive's weights, or of its constants.
#[derive(Deserialize)]
pub(super) struct Payloads {
    pub config: HashMap<String, Payload>,
}

#[derive(Deserialize)]
pub(super) struct Payload {
    pub path_name: String,
    pub is_param: bool,
    pub use_pickle: bool,
    pub tensor_meta: Option<TensorMeta>,
}

fn unknown<T>(what: &str, code: impl std::fmt::Display) -> Result<T> {
    let code = shortened(&code.to_string());
    fail!(Unsupported, "it uses a {what} that tensorx lacks ({code})")
}

pub(super) fn dtype(code: u32) -> Result<DType> {
    Ok(match code {
        1 => DType::U8,
        2 => DType::I8,
        3 => DType::I16,
        4 => DType::I32,
        5 => DType::I64,
        6 => DType::F16,
        7 => DType::F32,
        8 => DType::F64,
        9 => DType::C32,
        10 => DType::C64,
        11 => DType::C128,
        12 => DType::BOOL,
        13 => DType::BF16,
        28 => DType::U16,
        29 => DType::F8_E4M3FN,
        30 => DType::F8_E5M2,
        31 => DType::F8_E4M3FNUZ,
        32 => DType::F8_E5M2FNUZ,
        33 => DType::F8_E8M0FNU,
        34 => DType::U32,
        35 => DType::U64,
        _ => return unknown("dtype", code),
    })
}

pub(super) fn layout(code: u32) -> Result<Layout> {
    Ok(match code {
        1 => Layout::SparseCoo,
        2 => Layout::SparseCsr,
        3 => Layout::SparseCsc,
        4 => Layout::SparseBsr,
        5 => Layout::SparseBsc,
        6 => Layout::Mkldnn,
        7 => Layout::Strided,
        _ => return unknown("layout", code),
    })
}

pub(super) fn memory_format(code: u32) -> Result<MemoryFormat> {
    Ok(match code {
        1 => MemoryFormat::Contiguous,
        2 => MemoryFormat::ChannelsLast,
        3 => MemoryFormat::ChannelsLast3d,
        4 => MemoryFormat::Preserve,
        _ => return unknown("memory format", code),
    })
}
