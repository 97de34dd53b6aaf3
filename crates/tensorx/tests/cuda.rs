//! The Rust names for CUDA, on the simulated driver of `tests/cuda`.

use std::env;
use std::process::Command;

use tensorx::*;

const MIB: u64 = 1 << 20;
const SIMULATION: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/cuda");

/// The loader must find the simulator at start-up, so the test runs itself again.
fn is_simulated(test: &str) -> bool {
    if env::var_os("SIMULATED_CUDA_NO_DEVICES").is_some() {
        return true;
    }
    let launch = "import os, sys, simulation; os.execve(sys.argv[1], sys.argv[1:], simulation.environment())";
    let output = Command::new("python3")
        .args(["-c", launch])
        .arg(env::current_exe().unwrap())
        .args(["--exact", test])
        .env("PYTHONPATH", SIMULATION)
        .output()
        .unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(
        text.contains("ok. 1 passed"),
        "{text}{}",
        String::from_utf8_lossy(&output.stderr)
    );
    false
}

#[test]
fn a_plain_name_means_gpu_0_and_its_twin_takes_an_index() -> Result<()> {
    if !is_simulated("a_plain_name_means_gpu_0_and_its_twin_takes_an_index") {
        return Ok(());
    }
    assert_eq!(cuda_device_name()?, "Simulated GPU A");
    assert_eq!(cuda_device_name_idx(1)?, "Simulated GPU B");
    assert_eq!(
        [cuda_utilization()?, cuda_utilization_idx(1)?],
        [Some(37), Some(81)]
    );
    assert_eq!(
        [cuda_memory_info()?.1, cuda_memory_info_idx(1)?.1],
        [256 * MIB, 128 * MIB]
    );

    // libtorch rounds a small tensor up to 512 bytes, and reserves 2 MiB for it.
    let tensor = Tensor::from_f32(&[1.0], &[1], Device::cuda(1))?;
    assert_eq!([cuda_active_bytes()?, cuda_active_bytes_idx(1)?], [0, 512]);
    assert_eq!(
        [cuda_allocated_bytes()?, cuda_allocated_bytes_idx(1)?],
        [0, 2 * MIB]
    );
    tensor.record_stream(CudaStream::from_pool(1)?)?;
    drop(tensor);
    cuda_empty_cache()?;
    cuda_reset_peak_stats()?;
    assert_eq!(
        [cuda_peak_active_bytes()?, cuda_peak_active_bytes_idx(1)?],
        [0, 512]
    );
    assert_eq!(
        [
            cuda_peak_reserved_bytes()?,
            cuda_peak_reserved_bytes_idx(1)?
        ],
        [0, 2 * MIB]
    );
    cuda_reset_peak_stats_idx(1)?;
    assert_eq!(cuda_memory_stats(1)?.peak_reserved_bytes, 0);
    assert_eq!(
        cuda_active_bytes_idx(2).unwrap_err().kind(),
        ErrorKind::Index
    );

    let report = doctor();
    assert!(
        report.contains("2 devices") && report.contains("Simulated GPU B"),
        "{report}"
    );
    Ok(())
}
