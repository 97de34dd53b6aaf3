//! The contents of `tensorx._native.cuda`. `tensorx.cuda` adds defaults and classes to them.

mod array_interface;

use std::ffi::CStr;
use std::{mem, ptr};

pub use array_interface::from_array_interface;
use pyo3::prelude::*;
use tensorx_dlpack::python::Guarded;

use crate::argument::{At, Object};
use crate::ffi::{self, tx_cuda_device_info, tx_status, tx_stream};
use crate::gil::{self, Work};
use crate::output;
use crate::status::check;
use crate::tensor::Tensor;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    macro_rules! add {
        ($($function:path),+) => { $(module.add_function(wrap_pyfunction!($function, module)?)?;)+ };
    }
    add!(
        available,
        device_count,
        devices,
        probe_device,
        device_name,
        compute_capability
    );
    add!(
        utilization,
        synchronize,
        memory_info,
        memory_stats,
        active_bytes,
        peak_active_bytes
    );
    add!(
        allocated_bytes,
        peak_reserved_bytes,
        reset_peak_stats,
        empty_cache,
        finish_releases
    );
    add!(
        manual_seed_all,
        current_device,
        set_current_device,
        set_cudnn_benchmark
    );
    add!(
        current_stream,
        set_current_stream,
        pool_stream,
        stream_wait,
        stream_synchronize
    );
    add!(record_stream, wait_for_stream);
    add!(array_interface::from_array_interface);
    // A deleter that is still waiting would never run once the interpreter has begun to end.
    let finish = module.getattr("finish_releases")?;
    module
        .py()
        .import("atexit")?
        .call_method1("register", (finish,))?;
    Ok(())
}

/// Any call may start the driver or wait for a GPU, so the GIL is released.
fn run(py: Python<'_>, call: impl FnMut() -> tx_status) -> PyResult<()> {
    gil::run(py, Work::LONG, call)
}

/// What `question` answers about a GPU.
fn ask<T>(
    py: Python<'_>,
    index: i32,
    question: unsafe extern "C" fn(i32, *mut T) -> tx_status,
    mut answer: T,
) -> PyResult<T> {
    // SAFETY: a place for the answer.
    run(py, || unsafe { question(index, &mut answer) })?;
    Ok(answer)
}

fn ask_pair<T: Default>(
    py: Python<'_>,
    index: i32,
    question: unsafe extern "C" fn(i32, *mut T, *mut T) -> tx_status,
) -> PyResult<(T, T)> {
    let mut pair = <(T, T)>::default();
    // SAFETY: places for the answers.
    run(py, || unsafe { question(index, &mut pair.0, &mut pair.1) })?;
    Ok(pair)
}

/// As [`run`], for a call that waits for deleters. A deleter that needs the GIL is only queued by
/// other threads, so this then runs the queued ones.
fn run_deleters(py: Python<'_>, call: impl FnMut() -> tx_status) -> PyResult<()> {
    let outcome = run(py, call);
    // Dropping a guard drops those that other threads have left.
    drop(Guarded::new(()));
    outcome
}

/// The stream that operators use on a GPU, or `None` with no driver, when no work can be pending.
pub fn current_stream_if_any(py: Python<'_>, index: i32) -> PyResult<Option<tx_stream>> {
    let mut stream = ptr::null_mut();
    // SAFETY: a place for the answer.
    match unsafe { ffi::tx_current_cuda_stream(index, &mut stream) } {
        ffi::TX_ERR_NO_DRIVER => Ok(None),
        status => check(py, status).map(|()| Some(stream)),
    }
}

fn stream_of(number: isize) -> tx_stream {
    ptr::with_exposed_provenance_mut(number.cast_unsigned())
}

/// Whether the driver sees a GPU. `probe_device` tells whether operators can use it.
#[pyfunction]
fn available(py: Python<'_>) -> bool {
    py.detach(|| ffi::tx_cuda_available())
}

/// How many GPUs the driver sees: 0 if there is no usable driver.
#[pyfunction]
fn device_count(py: Python<'_>) -> i32 {
    py.detach(|| ffi::tx_cuda_device_count())
}

type Described = (i32, String, i64, (i32, i32));

#[pyfunction]
fn devices(py: Python<'_>, only_usable: bool) -> PyResult<Vec<Described>> {
    let list = if only_usable {
        ffi::tx_usable_cuda_devices
    } else {
        ffi::tx_cuda_devices
    };
    // SAFETY: the struct holds only integers.
    let mut found =
        vec![unsafe { mem::zeroed::<tx_cuda_device_info>() }; device_count(py) as usize];
    let mut count = 0;
    // SAFETY: a buffer of that capacity.
    run(py, || unsafe {
        list(found.as_mut_ptr(), found.len(), &mut count)
    })?;
    let describe = |info: &tx_cuda_device_info| {
        // SAFETY: the name ends in a NUL.
        let name = unsafe { CStr::from_ptr(info.name.as_ptr()) }.to_string_lossy();
        (
            info.index,
            name.into(),
            info.total_memory,
            (info.major, info.minor),
        )
    };
    Ok(found[..count].iter().map(describe).collect())
}

/// Runs a small kernel on `device` and waits for it. The exception says why none can run there.
#[pyfunction]
fn probe_device(py: Python<'_>, device: &Object<'_>) -> PyResult<()> {
    let device = At("probe_device", "device").device(device)?;
    // SAFETY: it takes no pointer.
    run(py, || unsafe { ffi::tx_probe_device(device) })
}

/// The product name of a GPU.
#[pyfunction]
#[pyo3(signature = (index=0))]
fn device_name(py: Python<'_>, index: i32) -> PyResult<String> {
    output::text(|buffer, capacity, count| {
        // SAFETY: a buffer of that capacity.
        run(py, || unsafe {
            ffi::tx_cuda_device_name(index, buffer, capacity, count)
        })
    })
}

/// The major and minor compute capability of a GPU.
#[pyfunction]
#[pyo3(signature = (index=0))]
fn compute_capability(py: Python<'_>, index: i32) -> PyResult<(i32, i32)> {
    ask_pair(py, index, ffi::tx_cuda_compute_capability)
}

/// The percentage of NVML's last sample period in which a GPU ran a kernel, or None if there is no
/// driver or no NVML, or NVML has no figure.
#[pyfunction]
#[pyo3(signature = (index=0))]
fn utilization(py: Python<'_>, index: i32) -> PyResult<Option<u32>> {
    Ok(ask(py, index, ffi::tx_cuda_utilization, 0)?.try_into().ok())
}

#[pyfunction]
fn memory_info(py: Python<'_>, index: i32) -> PyResult<(i64, i64)> {
    ask_pair(py, index, ffi::tx_cuda_memory_info)
}

#[pyfunction]
fn memory_stats(py: Python<'_>, index: i32) -> PyResult<[i64; 6]> {
    let empty = ffi::tx_cuda_memory {
        size: size_of::<ffi::tx_cuda_memory>(),
        // SAFETY: the struct holds only integers.
        ..unsafe { mem::zeroed() }
    };
    let stats = ask(py, index, ffi::tx_cuda_memory_stats, empty)?;
    Ok([
        stats.used_bytes,
        stats.total_bytes,
        stats.active_bytes,
        stats.peak_active_bytes,
        stats.reserved_bytes,
        stats.peak_reserved_bytes,
    ])
}

/// The bytes in tensors that libtorch allocated on a GPU: PyTorch's `memory_allocated`.
#[pyfunction]
#[pyo3(signature = (index=0))]
fn active_bytes(py: Python<'_>, index: i32) -> PyResult<i64> {
    ask(py, index, ffi::tx_cuda_active_bytes, 0)
}

/// The most active bytes so far: PyTorch's `max_memory_allocated`.
#[pyfunction]
#[pyo3(signature = (index=0))]
fn peak_active_bytes(py: Python<'_>, index: i32) -> PyResult<i64> {
    ask(py, index, ffi::tx_cuda_peak_active_bytes, 0)
}

/// The bytes that libtorch has taken from the driver, its cache included. Despite the name, this
/// is PyTorch's `memory_reserved`, not its `memory_allocated`.
#[pyfunction]
#[pyo3(signature = (index=0))]
fn allocated_bytes(py: Python<'_>, index: i32) -> PyResult<i64> {
    ask(py, index, ffi::tx_cuda_allocated_bytes, 0)
}

/// The most reserved bytes so far: PyTorch's `max_memory_reserved`.
#[pyfunction]
#[pyo3(signature = (index=0))]
fn peak_reserved_bytes(py: Python<'_>, index: i32) -> PyResult<i64> {
    ask(py, index, ffi::tx_cuda_peak_reserved_bytes, 0)
}

/// Lowers a GPU's two peaks to its present figures.
#[pyfunction]
#[pyo3(signature = (index=0))]
fn reset_peak_stats(py: Python<'_>, index: i32) -> PyResult<()> {
    // SAFETY: it takes no pointer.
    run(py, || unsafe { ffi::tx_cuda_reset_peak_stats(index) })
}

/// Gives the driver back the memory that libtorch has cached, on every GPU, after
/// `finish_releases`. With no GPU it does nothing.
#[pyfunction]
fn empty_cache(py: Python<'_>) -> PyResult<()> {
    run_deleters(py, || ffi::tx_cuda_empty_cache())
}

/// Blocks until all work on a GPU has finished, and the foreign memory that waited for it has gone
/// back to its owners.
#[pyfunction]
#[pyo3(signature = (index=0))]
fn synchronize(py: Python<'_>, index: i32) -> PyResult<()> {
    // SAFETY: it takes no pointer.
    run_deleters(py, || unsafe { ffi::tx_cuda_synchronize(index) })
}

/// Blocks until all foreign device memory released so far has gone back to its owners, which
/// happens only after the work that was queued on its GPU.
#[pyfunction]
fn finish_releases(py: Python<'_>) -> PyResult<()> {
    run_deleters(py, || {
        ffi::tx_cuda_finish_releases();
        ffi::TX_OK
    })
}

/// Seeds the default generator of every GPU. With no GPU that libtorch can use, it does nothing.
#[pyfunction]
fn manual_seed_all(py: Python<'_>, seed: &Object<'_>) -> PyResult<()> {
    let seed = At("manual_seed_all", "seed").seed(seed)?;
    // SAFETY: it takes no pointer.
    run(py, || unsafe { ffi::tx_cuda_manual_seed_all(seed) })
}

/// The calling thread's current GPU, which other CUDA code uses. To tensorx, "cuda" is "cuda:0".
#[pyfunction]
fn current_device(py: Python<'_>) -> PyResult<i32> {
    let mut index = 0;
    // SAFETY: a place for the answer.
    run(py, || unsafe { ffi::tx_current_cuda_device(&mut index) })?;
    Ok(index)
}

/// Sets the calling thread's current GPU.
#[pyfunction]
fn set_current_device(py: Python<'_>, index: i32) -> PyResult<()> {
    // SAFETY: it takes no pointer.
    run(py, || unsafe { ffi::tx_set_current_cuda_device(index) })
}

/// Sets whether cuDNN times its algorithms for each new shape and keeps the fastest.
#[pyfunction]
fn set_cudnn_benchmark(py: Python<'_>, flag: bool) -> PyResult<()> {
    // SAFETY: it takes no pointer.
    run(py, || unsafe { ffi::tx_set_cudnn_benchmark(flag) })
}

#[pyfunction]
fn current_stream(py: Python<'_>, index: i32) -> PyResult<usize> {
    ask(py, index, ffi::tx_current_cuda_stream, ptr::null_mut()).map(<*mut _>::expose_provenance)
}

#[pyfunction]
fn pool_stream(py: Python<'_>, index: i32) -> PyResult<usize> {
    ask(py, index, ffi::tx_cuda_pool_stream, ptr::null_mut()).map(<*mut _>::expose_provenance)
}

#[pyfunction]
fn set_current_stream(py: Python<'_>, index: i32, stream: isize) -> PyResult<()> {
    // SAFETY: as in `__dlpack__`, the program vouches for a stream that it names by number.
    run(py, || unsafe {
        ffi::tx_set_current_cuda_stream(index, stream_of(stream))
    })
}

#[pyfunction]
fn stream_wait(py: Python<'_>, index: i32, waiter: isize, producer: isize) -> PyResult<()> {
    // SAFETY: as above.
    run(py, || unsafe {
        ffi::tx_cuda_stream_wait(index, stream_of(waiter), stream_of(producer))
    })
}

#[pyfunction]
fn stream_synchronize(py: Python<'_>, index: i32, stream: isize) -> PyResult<()> {
    // SAFETY: as above.
    run(py, || unsafe {
        ffi::tx_cuda_stream_synchronize(index, stream_of(stream))
    })
}

#[pyfunction]
fn wait_for_stream(py: Python<'_>, tensor: &Tensor, stream: isize) -> PyResult<()> {
    // SAFETY: a live handle, and a stream as above.
    run(py, || unsafe {
        ffi::tx_wait_for_stream(tensor.as_ptr(), stream_of(stream))
    })
}

#[pyfunction]
fn record_stream(py: Python<'_>, tensor: &Tensor, stream: isize) -> PyResult<()> {
    // SAFETY: as above.
    run(py, || unsafe {
        ffi::tx_record_stream(tensor.as_ptr(), stream_of(stream))
    })
}
