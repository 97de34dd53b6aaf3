//! The C ABI in Julia: each constant, struct and function of the header.

use anyhow::{Result, bail};
use cbindgen::Bindings;
use cbindgen::ir::{Function, ItemContainer, Literal, Type};

use super::identifier;

pub fn code(abi: &Bindings) -> Result<String> {
    let mut code = String::new();
    for item in &abi.items {
        code += &declaration(item)?;
    }
    code.push('\n');
    for constant in &abi.constants {
        code += &format!(
            "const {} = {}\n",
            constant.export_name,
            literal(&constant.value)?
        );
    }
    for function in &abi.functions {
        code += &wrapper(function)?;
    }
    Ok(code.trim_start().into())
}

fn literal(value: &Literal) -> Result<String> {
    Ok(match value {
        Literal::Expr(text) => text.clone(),
        Literal::PostfixUnaryOp { op, value } => format!("{op}{}", literal(value)?),
        Literal::BinOp { left, op, right } => {
            format!("({} {op} {})", literal(left)?, literal(right)?)
        }
        Literal::Cast { ty, value } => format!("{}({})", type_of(ty)?, literal(value)?),
        _ => bail!("no Julia form for the constant {value:?}"),
    })
}

fn declaration(item: &ItemContainer) -> Result<String> {
    Ok(match item {
        ItemContainer::OpaqueItem(opaque) => {
            format!("\nabstract type {} end\n", opaque.export_name)
        }
        ItemContainer::Typedef(alias) => format!(
            "\nconst {} = {}\n",
            alias.export_name,
            type_of(&alias.aliased)?
        ),
        ItemContainer::Struct(record) => {
            let fields = record.fields.iter().map(|field| {
                let name = identifier(&field.name);
                Ok(format!("    {name}::{}\n", type_of(&field.ty)?))
            });
            let fields = fields.collect::<Result<String>>()?;
            format!("\nstruct {}\n{fields}end\n", record.export_name)
        }
        _ => bail!("no Julia form for {item:?}"),
    })
}

fn wrapper(function: &Function) -> Result<String> {
    let name = function.path.name();
    let (mut names, mut typed) = (Vec::new(), Vec::new());
    for arg in &function.args {
        let Some(arg_name) = arg.name.as_deref().map(identifier) else {
            bail!("a parameter of {name} has no name");
        };
        names.push(arg_name);
        typed.push(format!("{arg_name}::{}", argument_type(&arg.ty)?));
    }
    let returned = type_of(&function.ret)?;
    // Only a function that can fail runs callbacks.
    let guard = (returned == "tx_status").then_some("@uninterrupted ");
    Ok(format!(
        "\n@inline {name}({}) =\n    {}@ccall gc_safe=true library.{name}({})::{returned}\n",
        names.join(", "),
        guard.unwrap_or_default(),
        typed.join(", "),
    ))
}

/// `Cstring` refuses a string that holds a NUL, which C would cut short.
fn argument_type(ty: &Type) -> Result<String> {
    let name = type_of(ty)?;
    let is_text = matches!(ty, Type::Ptr { is_const: true, ty, .. }
        if matches!(&**ty, Type::Primitive(item) if item.to_repr_rust() == "c_char"));
    Ok(if is_text { "Cstring".into() } else { name })
}

fn type_of(ty: &Type) -> Result<String> {
    Ok(match ty {
        Type::Ptr { ty, .. } => format!("Ptr{{{}}}", type_of(ty)?),
        Type::FuncPtr { .. } => "Ptr{Cvoid}".into(),
        Type::Array(item, length) => format!("NTuple{{{},{}}}", length.as_str(), type_of(item)?),
        Type::Path(path) => path.export_name().trim_start_matches("struct ").into(),
        Type::Primitive(primitive) => match primitive.to_repr_rust() {
            "c_void" => "Cvoid",
            "bool" => "Bool",
            "c_char" | "u8" => "UInt8",
            "u16" => "UInt16",
            "u32" => "UInt32",
            "u64" => "UInt64",
            "c_int" | "i32" => "Int32",
            "i64" => "Int64",
            "usize" | "size_t" => "Csize_t",
            "isize" => "Cssize_t",
            "f32" => "Float32",
            "f64" => "Float64",
            other => bail!("no Julia form for the type {other}"),
        }
        .into(),
    })
}
