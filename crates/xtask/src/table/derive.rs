//! Makes the entries that follow from a written one, and gathers the forms of each name.

use anyhow::{Context, Result, bail, ensure};

use super::{Argument, Body, Call, Entry, FULL, Offer, Param, Type};

/// Every entry, and every name with its forms.
pub fn resolve(written: Vec<Entry>) -> Result<(Vec<Entry>, Vec<Offer>)> {
    let written_names: Vec<_> = written.iter().map(|entry| entry.name.clone()).collect();
    let (mut entries, mut forms) = (Vec::new(), Vec::new());
    for mut entry in written {
        let name = entry.name.clone();
        // PyTorch's own `new_full` is the full form of nothing.
        let stem = name.strip_suffix(FULL).map(String::from);
        let stem = stem.filter(|stem| written_names.contains(stem));
        entry.tags.offered_as.extend(stem);
        for form in family(entry).with_context(|| format!("in the entry {name}"))? {
            // A written entry has the last word, but Python still needs the derived one's keywords.
            if form.name == name || !written_names.contains(&form.name) {
                let is_new = entries.iter().all(|other: &Entry| other.name != form.name);
                ensure!(is_new, "{} is derived twice", form.name);
                entries.push(form.clone());
            }
            forms.push(form);
        }
    }
    let mut offers: Vec<_> = (entries.iter())
        .map(|entry| Offer {
            name: entry.name.clone(),
            forms: vec![entry.clone()],
        })
        .collect();
    for form in forms {
        for name in &form.tags.offered_as {
            match offers.iter_mut().find(|offer| offer.name == *name) {
                Some(offer) => offer.forms.push(form.clone()),
                None => offers.push(Offer {
                    name: name.clone(),
                    forms: vec![form.clone()],
                }),
            }
        }
    }
    let groups: Vec<_> = entries.iter().map(|entry| entry.group.clone()).collect();
    entries.sort_by_key(|entry| groups.iter().position(|group| *group == entry.group));
    Ok((entries, offers))
}

/// The entry itself, then those that follow from it.
fn family(entry: Entry) -> Result<Vec<Entry>> {
    let mut forms = vec![with_operand(&entry, 0, Type::Tensor)];
    if let Some(operand) = entry.params.iter().find(|param| param.ty == Type::Operand) {
        let mut form = derived(&with_operand(&entry, 1, Type::Scalar))?;
        form.name = match entry.name.strip_suffix('_') {
            Some(stem) => format!("{stem}_scalar_"),
            None => format!("{}_scalar", entry.name),
        };
        form.doc = format!("`{}` with a number as `{}`.", entry.name, operand.name);
        form.tags.offered_as.push(entry.name.clone());
        forms.push(form);
    }
    if entry.tags.in_place {
        forms.extend(forms.iter().map(in_place).collect::<Result<Vec<_>>>()?);
    }
    if entry.tags.reflected {
        forms.push(reflected(&entry)?);
    }
    Ok(forms)
}

fn calls_of(entry: &mut Entry) -> &mut [Call] {
    match &mut entry.body {
        Body::Calls { calls, .. } => calls,
        Body::Rust => &mut [],
    }
}

/// `entry` with `ty` for its operand, and with its overload number `which`, or else its first.
fn with_operand(entry: &Entry, which: usize, ty: Type) -> Entry {
    let mut entry = entry.clone();
    let operands = entry.params.iter_mut().filter(|p| p.ty == Type::Operand);
    operands.for_each(|param| param.ty = ty);
    for call in calls_of(&mut entry) {
        let overload = call.overloads.get(which).unwrap_or(&call.overloads[0]);
        call.overloads = vec![overload.clone()];
    }
    entry
}

/// A copy of `entry` without what belongs to its name alone.
fn derived(entry: &Entry) -> Result<Entry> {
    if matches!(entry.body, Body::Rust) {
        bail!("no form can be derived from a `rust` body");
    }
    let mut form = entry.clone();
    form.is_first_release = false;
    form.tags.python_names.clear();
    form.tags.rust_name = None;
    form.tags.python_by_hand = false;
    form.tags.python_inplace = false;
    Ok(form)
}

fn in_place(entry: &Entry) -> Result<Entry> {
    ensure!(entry.is_method(), "`in_place` needs a receiver");
    let mut form = derived(entry)?;
    form.doc = format!("`{}` in place.", entry.name);
    form.params[0].written = true;
    form.results.clear();
    // A name with a prefix is in one of Python's modules, and those have nothing in place.
    let second_names = entry
        .tags
        .python_names
        .iter()
        .filter(|name| !name.contains('_'));
    form.tags.python_names.extend(second_names.cloned());
    let names = form
        .tags
        .offered_as
        .iter_mut()
        .chain(&mut form.tags.python_names)
        .chain([&mut form.name]);
    names.for_each(|name| name.push('_'));
    for call in calls_of(&mut form) {
        call.base.push('_');
    }
    Ok(form)
}

/// The form with a number in place of the receiver.
fn reflected(entry: &Entry) -> Result<Entry> {
    const NUMBER: &str = "input";
    ensure!(
        entry.is_method() && entry.has(Type::Operand),
        "`reflected` needs a receiver and an operand"
    );
    let mut form = derived(&with_operand(entry, 2, Type::Tensor))?;
    form.name = format!("scalar_{}", entry.name);
    form.doc = format!("`{}` with a number on the left.", entry.name);
    form.params[0] = Param {
        name: NUMBER.into(),
        ty: Type::Scalar,
        ..form.params[0].clone()
    };
    form.tags.offered_as.push(entry.name.clone());
    for arg in calls_of(&mut form).iter_mut().flat_map(|c| &mut c.args) {
        if arg.mentions("self") {
            *arg = Argument::Param(NUMBER.into());
        }
    }
    Ok(form)
}
