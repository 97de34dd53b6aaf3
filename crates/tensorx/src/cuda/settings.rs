//! libtorch's CUDA settings. A PyTorch in the same process shares them.

use super::readiness::is_usable;
use super::{check_usable, cuda_device_count};
use crate::Result;
use crate::composed::op;
use crate::error::named;

/// Seeds the default generator of every GPU. With no GPU that libtorch can use, it does nothing.
pub fn cuda_manual_seed_all(seed: u64) -> Result<()> {
    named("cuda_manual_seed_all", || {
        for index in 0..cuda_device_count() {
            if is_usable(index)? {
                let () = op!("tensorx::cuda_seed", index, seed.cast_signed())?;
            }
        }
        Ok(())
    })
}

/// The calling thread's current GPU, which other CUDA code uses. A tensorx device always names
/// its own index.
pub fn current_cuda_device() -> Result<i32> {
    named("current_cuda_device", || {
        check_usable(0)?;
        op!("tensorx::cuda_device").map(|index: i64| index as i32)
    })
}

/// Sets the calling thread's current GPU.
pub fn set_current_cuda_device(index: i32) -> Result<()> {
    named("set_current_cuda_device", || {
        check_usable(index)?;
        op!("tensorx::cuda_set_device", index)
    })
}

/// Sets whether cuDNN times its algorithms for each new shape and keeps the fastest.
pub fn set_cudnn_benchmark(flag: bool) -> Result<()> {
    named("set_cudnn_benchmark", || {
        op!("tensorx::set_cudnn_benchmark", flag)
    })
}
