//! Whether libtorch can use CUDA, and why not.

use std::ffi::{CStr, c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};

use tensorx_cuda::{Version, driver_version};

use super::{FromDriver, gpu};
use crate::composed::op;
use crate::error::fail;
use crate::{ErrorKind, Result, TensorError, backend};

/// Whether the process has loaded a library with this file name. Unlike `dlopen`, it searches no
/// folder.
fn is_loaded(name: &str) -> bool {
    unsafe extern "C" fn visit(
        info: *mut libc::dl_phdr_info,
        _: usize,
        name: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader gives a live entry with a C string, and `name` is the one below.
        let (path, name) = unsafe { (CStr::from_ptr((*info).dlpi_name), *name.cast::<&str>()) };
        let file = path.to_bytes().rsplit(|byte| *byte == b'/').next();
        (file == Some(name.as_bytes())).into()
    }
    // SAFETY: `visit` only reads the name, during this call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw const name).cast_mut().cast()) != 0 }
}

/// The CUDA version that libtorch was built for, which the driver must be able to run.
fn runtime_version() -> Result<Version> {
    let number: i64 = op!("tensorx::cuda_runtime_version")?;
    if number == 0 && is_loaded("libtorch_cuda.so") {
        fail!(
            NoCudaBuild,
            "libtorch was used before libtorch_cuda.so was loaded, and has settled on the CPU; \
             call tensorx first, or link the program with libtorch_cuda.so"
        );
    }
    if number == 0 {
        fail!(
            NoCudaBuild,
            "this libtorch was built without CUDA, or its libtorch_cuda.so does not load; \
             install a CUDA build of PyTorch, or use the CPU"
        );
    }
    let runtime = Version {
        major: (number / 1000) as i32,
        minor: (number % 1000 / 10) as i32,
    };
    // Within one major version, any driver runs any runtime.
    let driver = driver_version().or_fail()?;
    if driver.major < runtime.major {
        fail!(
            OldDriver,
            "the driver supports CUDA {driver}, which is too old for this libtorch's CUDA \
             {runtime}; update NVIDIA's driver, or install a PyTorch built for CUDA {}",
            driver.major
        );
    }
    Ok(runtime)
}

/// The backend's flag that a failed kernel has made CUDA unusable. Null until libtorch has
/// initialized CUDA.
static HAS_ENDED: AtomicPtr<AtomicBool> = AtomicPtr::new(ptr::null_mut());

fn is_initialized() -> bool {
    !HAS_ENDED.load(Ordering::Acquire).is_null()
}

/// Sets that flag, so that libtorch frees no more CUDA memory. Freeing any could now end the
/// process.
pub(super) fn note_the_end() {
    // SAFETY: it is null or a static of the backend's, which is never unloaded.
    if let Some(flag) = unsafe { HAS_ENDED.load(Ordering::Acquire).as_ref() } {
        flag.store(true, Ordering::Relaxed);
    }
}

/// Fails unless libtorch can use the device. It loads libtorch, but only if the device exists.
pub(crate) fn check_usable(index: i32) -> Result<()> {
    gpu(index)?;
    if !is_initialized() {
        runtime_version()?;
        let flag: i64 = op!("tensorx::cuda_initialize")?;
        let flag = ptr::with_exposed_provenance_mut(flag as usize);
        HAS_ENDED.store(flag, Ordering::Release);
    }
    Ok(())
}

/// As [`check_usable`], but false where libtorch cannot use CUDA at all.
pub(super) fn is_usable(index: i32) -> Result<bool> {
    use ErrorKind::{NoCudaBuild, NoDriver, OldDriver};
    match check_usable(index) {
        Err(error) if matches!(error.kind(), NoDriver | OldDriver | NoCudaBuild) => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

/// Whether libtorch may have memory or a stream on the device, through us or through a PyTorch in
/// this process. It never loads libtorch.
pub(super) fn libtorch_is_present(index: i32) -> Result<bool> {
    Ok((backend::loaded().is_some() || is_loaded("libtorch_cuda.so")) && is_usable(index)?)
}

/// One line on the CUDA that operators use, or why they cannot use any.
pub(crate) fn diagnose() -> Result<String> {
    check_usable(0)?;
    let (driver, runtime) = (driver_version().or_fail()?, runtime_version()?);
    let count = tensorx_cuda::device_count();
    Ok(format!(
        "driver for CUDA {driver}, libtorch for CUDA {runtime}, {count} device{}",
        if count == 1 { "" } else { "s" }
    ))
}

/// If CUDA has become unusable for good, adds that to the error. libtorch's message does not say
/// so.
#[cold]
pub(crate) fn explain_failure(error: TensorError) -> TensorError {
    if error.kind() != ErrorKind::Device || !is_initialized() {
        return error;
    }
    let health = |index| tensorx_cuda::Device::new(index)?.check_health();
    let mut faults = (0..tensorx_cuda::device_count()).filter_map(|index| health(index).err());
    match faults.find(|fault| matches!(fault, tensorx_cuda::Error::Broken { .. })) {
        Some(fault) => {
            note_the_end();
            let cause = format_args!("{}; {fault}", error.cause_text());
            TensorError::new(error.kind(), cause)
        }
        None => error,
    }
}
