//! The types of parameters and results, and their default values.

use std::fmt;

use heck::ToUpperCamelCase;

/// A closed set of choices. C passes one as an `int64_t`.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Enum {
    pub name: String,
    pub doc: String,
    pub variants: Vec<Variant>,
    /// Its C constants and its Rust type are written by hand.
    pub given: bool,
    /// Its C++ type is written by hand.
    pub cpp_given: bool,
    /// Rust takes the number, as release 1.0 did.
    pub rust_number: bool,
    /// C++ takes the number, as release 1.0 did.
    pub cpp_number: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Variant {
    pub name: String,
    pub code: i64,
    pub passed: Passed,
}

/// What libtorch is given for a variant.
#[derive(Debug, PartialEq, Eq)]
pub enum Passed {
    Code,
    Text(String),
}

impl Variant {
    /// What a PyTorch user writes for it.
    pub fn text(&self) -> &str {
        match &self.passed {
            Passed::Code => &self.name,
            Passed::Text(text) => text,
        }
    }
}

impl Enum {
    pub fn type_name(&self) -> String {
        self.name.to_upper_camel_case()
    }

    /// The C constant for `variant`, unless the constants are written by hand.
    pub fn constant(&self, variant: &Variant) -> String {
        format!("TX_{}_{}", self.name, variant.name).to_uppercase()
    }

    pub fn variant(&self, name: &str) -> Option<&Variant> {
        self.variants.iter().find(|variant| variant.name == name)
    }
}

/// A type, with the role that a language which counts from 1 must know about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(clippy::enum_variant_names, reason = "DType is the name of the type")]
pub enum Type {
    Tensor,
    /// A tensor or a number. No resolved entry has one.
    Operand,
    /// A result on the receiver's memory.
    View,
    /// A tensor of 0-based positions.
    Indices,
    /// A tensor of 0-based classes if its dtype is an integer, else of probabilities.
    Labels,
    Tensors,
    Views,
    /// One tensor of positions for each dimension. In an argument, a mask or nothing will do too.
    IndexTensors,
    /// A 0-based dimension; a negative one counts from the end.
    Dim,
    Dims,
    /// A 0-based position along a dimension; a negative one counts from the end.
    Position,
    Positions,
    /// The position after the last one wanted.
    End,
    /// A number that is compared with 0-based classes, or stands among positions.
    Label,
    Int,
    Ints,
    Shape,
    Enum(&'static Enum),
    /// An unsigned 64-bit integer.
    Seed,
    Float,
    Floats,
    Bool,
    Scalar,
    String,
    DType,
    Device,
    /// A dtype and a device.
    Options,
    Generator,
}

/// What is left of a [`Type`] without its role.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Repr {
    Tensor,
    Tensors,
    Int,
    Ints,
    Seed,
    Float,
    Floats,
    Bool,
    Scalar,
    String,
    DType,
    Device,
    Options,
    Generator,
}

impl Type {
    /// Each type's name in the table, and its representation.
    const ALL: [(Type, &str, Repr); 27] = [
        (Type::Tensor, "tensor", Repr::Tensor),
        (Type::Operand, "operand", Repr::Tensor),
        (Type::View, "view", Repr::Tensor),
        (Type::Indices, "indices", Repr::Tensor),
        (Type::Labels, "labels", Repr::Tensor),
        (Type::Tensors, "tensors", Repr::Tensors),
        (Type::Views, "views", Repr::Tensors),
        (Type::IndexTensors, "index_tensors", Repr::Tensors),
        (Type::Dim, "dim", Repr::Int),
        (Type::Dims, "dims", Repr::Ints),
        (Type::Position, "position", Repr::Int),
        (Type::Positions, "positions", Repr::Ints),
        (Type::End, "end", Repr::Int),
        (Type::Label, "label", Repr::Int),
        (Type::Int, "int", Repr::Int),
        (Type::Ints, "ints", Repr::Ints),
        (Type::Shape, "shape", Repr::Ints),
        (Type::Seed, "seed", Repr::Seed),
        (Type::Float, "float", Repr::Float),
        (Type::Floats, "floats", Repr::Floats),
        (Type::Bool, "bool", Repr::Bool),
        (Type::Scalar, "scalar", Repr::Scalar),
        (Type::String, "string", Repr::String),
        (Type::DType, "dtype", Repr::DType),
        (Type::Device, "device", Repr::Device),
        (Type::Options, "options", Repr::Options),
        (Type::Generator, "generator", Repr::Generator),
    ];

    /// The type of this name, other than an enum.
    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    fn row(self) -> (&'static str, Repr) {
        if let Self::Enum(choices) = self {
            return (&choices.name, Repr::Int);
        }
        let row = Self::ALL.iter().find(|row| row.0 == self);
        row.map(|row| (row.1, row.2)).expect("every type has a row")
    }

    pub fn name(self) -> &'static str {
        self.row().0
    }

    pub fn repr(self) -> Repr {
        self.row().1
    }

    pub fn holds_tensors(self) -> bool {
        matches!(self.repr(), Repr::Tensor | Repr::Tensors)
    }

    /// Whether its values count from 0.
    pub fn is_counted(self) -> bool {
        use Type::*;
        matches!(
            self,
            Dim | Dims | Position | Positions | Label | Indices | Labels | IndexTensors
        )
    }
}

/// A default, or a constant in a body.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Absent,
    Bool(bool),
    Int(i64),
    /// As written, which every language reads alike.
    Float(String),
    List(Vec<i64>),
    /// Of a variant, a dtype or a device.
    Name(String),
}

/// In the table's notation.
impl fmt::Display for Literal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => f.write_str("none"),
            Self::Bool(flag) => flag.fmt(f),
            Self::Int(int) => int.fmt(f),
            Self::Float(text) | Self::Name(text) => text.fmt(f),
            Self::List(items) => write!(f, "{items:?}"),
        }
    }
}
