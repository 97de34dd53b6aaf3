//! Tells what was found, where and why.

use std::path::Path;

use tensorx_backend_abi::Table;
use tensorx_loader::{Search, conformance, own_file};

use crate::call::Site;
use crate::guest::{CLocale, gate};
use crate::{Device, Operator, Result, Tensor, Value, backend, cuda};

/// A report for people to read: which library this is, which libtorch and backend it found and
/// each place that it tried, whether that libtorch is as the backend assumes, whether an operator
/// runs, and why CUDA is or is not there.
///
/// It loads libtorch as the first operator would, and runs a kernel on each GPU.
/// What fails is part of the report. The wording may change between releases.
pub fn doctor() -> String {
    let (loaded, trail) = backend::trace();
    let mut lines = vec![
        format!("tensorx {}", env!("CARGO_PKG_VERSION")),
        format!("library: {}", shown(own_file().as_deref())),
        format!("libtorch: {}", shown(trail.libtorch.found())),
    ];
    if let Some([major, minor, patch]) = trail.torch_version {
        lines.push(format!("  PyTorch {major}.{minor}.{patch}"));
    }
    lines.extend(places_tried(&trail.libtorch));
    lines.push(format!("backend: {}", shown(trail.backend.found())));
    lines.extend(places_tried(&trail.backend));
    lines.extend(loaded.iter().flat_map(|table| conformance_lines(table)));
    lines.push(match loaded.and_then(|_| run_an_operator()) {
        Ok(()) => "operators: available".into(),
        Err(error) => format!("operators: unavailable: {error}"),
    });
    lines.extend(policy_lines());
    lines.extend(switch_lines().into_iter().flatten());
    lines.extend(cuda_lines());
    if let Some(fault) = trail.cuda_fault {
        lines.push(format!("  libtorch_cuda.so does not load: {fault}"));
    }
    lines.join("\n")
}

fn shown(file: Option<&Path>) -> String {
    file.map_or("not found".into(), |file| file.display().to_string())
}

fn places_tried(search: &Search) -> impl Iterator<Item = String> {
    let steps = search.steps().iter();
    steps.map(|(place, outcome)| format!("  in {place}: {outcome}"))
}

fn conformance_lines(table: &'static Table) -> Vec<String> {
    // The checks parse schemas, which needs the "C" locale. The gate keeps a fork or an exit from
    // interrupting one.
    let _guest = (gate::enter(), CLocale::new());
    let assumptions: Vec<_> = conformance::assumptions(table).collect();
    let failures = assumptions.iter().filter_map(|assumption| {
        let instead = assumption.check().err()?;
        Some(format!("  not true: {}: {instead}", assumption.claim))
    });
    let mut lines: Vec<_> = failures.collect();
    let summary = match (lines.len(), assumptions.len()) {
        (0, all) => format!("conformance: all {all} assumptions about libtorch hold"),
        (failed, all) => format!("conformance: failed for {failed} of {all} assumptions"),
    };
    lines.insert(0, summary);
    lines
}

fn run_an_operator() -> Result<()> {
    Tensor::from_f32(&[1.0], &[1], Device::CPU)?.neg().map(drop)
}

fn policy_lines() -> Vec<String> {
    let Ok((count, faults)) = crate::call::check_policies() else {
        return Vec::new();
    };
    let summary = format!(
        "guards: {count} operators named, {} unresolved",
        faults.len()
    );
    let faults = faults.into_iter().map(|fault| format!("  {fault}"));
    std::iter::once(summary).chain(faults).collect()
}

fn switch_lines() -> Result<[String; 2]> {
    static SMALL_BLOCKS: Site = Site::new("", "tensorx::small_blocks");
    let small_blocks: Value = SMALL_BLOCKS.call([])?;
    let is_plain = !Operator::find("neg")?.takes_shortcuts;
    Ok([
        format!(
            "small blocks: {}",
            small_blocks.as_str().unwrap_or_default()
        ),
        format!("plain calls: {}", if is_plain { "on" } else { "off" }),
    ])
}

fn cuda_lines() -> Vec<String> {
    let mut lines = vec![match cuda::diagnose() {
        Ok(summary) => format!("CUDA: {summary}"),
        Err(error) => format!("CUDA: unavailable: {}", error.cause_text()),
    }];
    for gpu in cuda::cuda_devices().unwrap_or_default() {
        let (device, (major, minor)) = (Device::cuda(gpu.index), gpu.compute_capability);
        let verdict = match cuda::probe_device(device) {
            Ok(()) => "usable".into(),
            Err(error) => format!("unusable: {}", error.cause_text()),
        };
        lines.push(format!(
            "  {device}: {}, compute capability {major}.{minor}, {verdict}",
            gpu.name
        ));
    }
    lines
}
