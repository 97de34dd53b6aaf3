//! Refuses code that was compiled for another machine, which would crash here.

use std::collections::BTreeMap;
use std::env::consts::{ARCH, OS};

use serde_json::Value;
use tensorx_dlpack::DLDeviceType;

use crate::container::io_error;
use crate::error::{fail, quoted};
use crate::{Device, Result};

/// `source` is that of the package's wrapper.
pub(super) fn check(
    metadata: &BTreeMap<String, Value>,
    source: &str,
    device: Device,
) -> Result<()> {
    let noted = |key: &str| metadata.get(key).and_then(Value::as_str);
    let wanted = match device.device_type {
        DLDeviceType::CUDA => "cuda",
        _ if device == Device::CPU => "cpu",
        _ => fail!(Unsupported, "programs run on the CPU or CUDA, not {device}"),
    };
    match noted("AOTI_DEVICE_KEY") {
        Some(built) if built == wanted => {}
        Some(built) => fail!(
            Device,
            "it was built for the device {}, not {device}; load it there, or export it again with the model on {device}",
            quoted(built)
        ),
        None => fail!(Format, "it does not say which device it was built for"),
    }
    for (key, here) in [("AOTI_PLATFORM", OS), ("AOTI_MACHINE", ARCH)] {
        if let Some(built) = noted(key).filter(|built| *built != here) {
            fail!(
                Unsupported,
                "it was built for {}, not {here}; export it again on a machine like this one",
                quoted(built)
            );
        }
    }
    // The host's part of a model for a GPU is compiled with these too.
    let instructions: Vec<&str> = match noted("AOTI_CPU_ISA") {
        Some(sets) => sets.split(' ').collect(),
        None => asked_of_the_compiler(source)?,
    };
    if let Some(missing) = first_missing(&instructions)? {
        fail!(
            Unsupported,
            "it was built for a CPU with {}, which this one lacks; export it again on a machine like this one",
            quoted(missing)
        );
    }
    Ok(())
}

/// Refuses kernels that the GPU cannot run. `headers` are the starts of their files.
pub(super) fn check_gpu(
    metadata: &BTreeMap<String, Value>,
    source: &str,
    headers: &[Vec<u8>],
    device: Device,
) -> Result<()> {
    let (major, minor) = crate::cuda_compute_capability(device.device_id)?;
    let own = major * 10 + minor;
    // From compute capability 9.0 on, Triton's kernels run only on the exact capability that they
    // were built for.
    let runs = |built: i32| built == own || (built < 90 && built / 10 == major && built < own);
    let noted = metadata.get("AOTI_COMPUTE_CAPABILITY");
    let noted = noted.and_then(|text| text.as_str()?.parse().ok());
    let unfit = if !headers.is_empty() {
        let mut built = headers.iter().filter_map(|header| capability_of(header));
        built.find(|built| !runs(*built))
    } else if source.contains("= loadKernel(__") {
        // Kernels inside the library may come with PTX, which the driver compiles for a later GPU.
        noted.filter(|built| *built > own)
    } else {
        noted.filter(|built| !runs(*built))
    };
    if let Some(built) = unfit {
        fail!(
            NoKernel,
            "it was built for compute capability {}.{}, and {device} has {major}.{minor}; export it again on a GPU like this one",
            built / 10,
            built % 10
        );
    }
    Ok(())
}

/// A cubin's compute capability, times ten, from its ELF flags. A fat binary may have several.
fn capability_of(header: &[u8]) -> Option<i32> {
    const ABI_VERSION: usize = 8;
    const FLAGS: usize = 48;
    let place = match header
        .starts_with(b"\x7fELF")
        .then(|| header.get(ABI_VERSION))??
    {
        7 => FLAGS,
        8 => FLAGS + 1,
        _ => return None,
    };
    header.get(place).map(|number| (*number).into())
}

/// Before PyTorch 2.10 a package does not name its vector instructions, but its source ends with
/// the command that compiled it, which has flags such as `-mavx512f` or `-march=armv8-a+sve`.
fn asked_of_the_compiler(source: &str) -> Result<Vec<&str>> {
    let command = source.rsplit_once("\n// Compile cmd\n");
    let Some(command) = command.and_then(|(_, rest)| rest.lines().next()) else {
        fail!(
            Unsupported,
            "it does not say which vector instructions it uses, so it was edited or built for another PyTorch; export it again"
        );
    };
    let flags = command
        .split(' ')
        .filter_map(|word| word.strip_prefix("-m"));
    Ok(flags.flat_map(|flag| flag.split('+')).collect())
}

/// The first of these that is a set of vector instructions, and that Linux does not list for this
/// CPU. PyTorch, the compiler and Linux each spell them in their own way.
fn first_missing<'a>(sets: &[&'a str]) -> Result<Option<&'a str>> {
    let plain = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let cpus = std::fs::read_to_string("/proc/cpuinfo");
    let cpus = cpus.map_err(|error| io_error(error).about("/proc/cpuinfo"))?;
    let is_list = |line: &&str| line.starts_with("flags") || line.starts_with("Features");
    let list = cpus.lines().find(is_list).unwrap_or_default();
    let own: Vec<String> = list.split(' ').map(plain).collect();
    let is_missing = |set: &&str| {
        let set = match plain(set) {
            set if set == "avx512" => "avx512f".into(),
            set => set,
        };
        ["avx", "amx", "sve"]
            .iter()
            .any(|family| set.starts_with(family))
            && !own.contains(&set)
    };
    Ok(sets.iter().copied().find(is_missing))
}
