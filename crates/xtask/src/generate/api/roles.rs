//! What each C parameter is for and who owns it, by the conventions at the top of the header.
//!
//! Where those do not tell, a line of the function's doc does: `cbindgen:NAME-length=COUNT`,
//! `cbindgen:NAME-counted-by=FUNCTION` or `cbindgen:NAME-ownership=WORD`.

use anyhow::{Result, ensure};
use cbindgen::Bindings;
use cbindgen::ir::{AnnotationSet, ItemContainer, Type};
use serde_json::{Value, json};

use super::{name_of, type_of};

pub fn is_release(function: &str) -> bool {
    function.ends_with("_release")
}

/// What a pointer points to, and whether that is const.
pub fn pointee(ty: &Type) -> Option<(&Type, bool)> {
    match ty {
        Type::Ptr { ty, is_const, .. } => Some((ty, *is_const)),
        _ => None,
    }
}

/// The parameters of a function or of a callback.
pub struct Signature<'a> {
    function: &'a str,
    params: Vec<(&'a str, &'a Type)>,
    notes: &'a AnnotationSet,
    abi: &'a Bindings,
}

impl<'a> Signature<'a> {
    pub fn new(
        function: &'a str,
        params: impl Iterator<Item = (&'a Option<String>, &'a Type)>,
        notes: &'a AnnotationSet,
        abi: &'a Bindings,
    ) -> Self {
        let params = params.map(|(name, ty)| (name.as_deref().unwrap_or_default(), ty));
        Self {
            function,
            params: params.collect(),
            notes,
            abi,
        }
    }

    pub fn described(&self) -> Result<Vec<Value>> {
        (0..self.params.len())
            .map(|at| self.parameter(at))
            .collect()
    }

    fn parameter(&self, at: usize) -> Result<Value> {
        let ((name, ty), length) = (self.params[at], self.length_of(at));
        let (role, ownership) = self.usage(at, length.is_some());
        let mut parameter = json!({"name": name, "type": type_of(ty), "role": role});
        let is_unbounded =
            role == "value" && pointee(ty).is_some_and(|(to, _)| pointee(to).is_some());
        let is_known = |length: &String| self.params.iter().any(|param| param.0 == length);
        ensure!(
            length.as_ref().map_or(!is_unbounded, is_known),
            "{}: nothing tells how long `{name}` is; follow it by a size_t whose name ends in \
             `count`, or add the doc line `cbindgen:{name}-length=COUNT`",
            self.function
        );
        if let Some(length) = length {
            parameter["length"] = json!(length);
        }
        if let Some(ownership) = self.note(name, "ownership").as_deref().or(ownership) {
            parameter["ownership"] = json!(ownership);
        }
        if let Some(function) = self.note(name, "counted-by") {
            parameter["counted_by"] = json!(function);
        }
        if name.ends_with("_or_null") {
            parameter["nullable"] = json!(true);
        }
        Ok(parameter)
    }

    fn note(&self, name: &str, fact: &str) -> Option<String> {
        self.notes.atom(&format!("{name}-{fact}")).flatten()
    }

    /// Whether only the library knows the type's fields.
    fn is_opaque(&self, ty: &Type) -> bool {
        let name = name_of(ty);
        let is_it = |item: &ItemContainer| matches!(item, ItemContainer::OpaqueItem(item) if item.export_name == name);
        name.starts_with("DLManaged") || self.abi.items.iter().any(is_it)
    }

    /// The parameter that counts the items at this one. Lists of pointers may share one, and so may
    /// those with an item for each dimension. `grad_x` is as long as `x`, unless it has a count.
    fn length_of(&self, at: usize) -> Option<String> {
        let (name, ty) = self.params[at];
        let (item, is_const) = pointee(ty)?;
        if let Some(stated) = self.note(name, "length") {
            return Some(stated);
        }
        let differentiated = |param: &(&str, _)| name.strip_prefix("grad_") == Some(param.0);
        let own_count = format!("{name}_count");
        let has_own_count = self.params.iter().any(|param| param.0 == own_count);
        if !has_own_count && let Some(list) = self.params.iter().position(differentiated) {
            return self.length_of(list);
        }
        let is_text = is_const && name_of(item) == "char";
        if is_text || self.is_opaque(item) || name.starts_with("context") {
            return None;
        }
        let later = &self.params[at + 1..];
        let between = later
            .iter()
            .take_while(|param| pointee(param.1).is_some())
            .count();
        let (count, count_type) = *later.get(between)?;
        let is_count = match (between, count) {
            (0, "capacity" | "size") => true,
            (_, "ndim") => name_of(item) == "int64_t",
            _ => {
                count.ends_with("count") && (between == 0 || (is_const && pointee(item).is_some()))
            }
        };
        (is_count && name_of(count_type) == "size_t").then(|| count.into())
    }

    fn usage(&self, at: usize, has_length: bool) -> (&'static str, Option<&'static str>) {
        let (name, ty) = self.params[at];
        let Some((target, is_const)) = pointee(ty) else {
            let counts = |list: usize| self.length_of(list).is_some_and(|length| length == name);
            return match name {
                "capacity" => ("capacity", None),
                _ if (0..self.params.len()).any(counts) => ("length", None),
                _ => ("value", None),
            };
        };
        let has_deleter = self
            .params
            .iter()
            .any(|param| name_of(param.1) == "tx_deleter");
        let is_context = name.starts_with("context") || name.starts_with("payload");
        let target_name = name_of(target);
        if is_release(self.function)
            || target_name.starts_with("DLManaged")
            || (has_deleter && is_context)
        {
            return ("value", Some("taken"));
        }
        let holds = match pointee(target) {
            Some((inner, is_const)) if is_const || name_of(inner) == "void" => Some("lent"),
            Some(_) => Some("given"),
            None => (target_name == "tx_value").then_some("given"),
        };
        if self
            .length_of(at)
            .is_some_and(|length| length == "capacity")
        {
            ("buffer", holds)
        } else if is_const || self.is_opaque(target) || (target_name == "void" && !has_length) {
            (if has_length { "list" } else { "value" }, Some("borrowed"))
        } else {
            ("output", holds)
        }
    }
}
