//! Loads the libraries that a CUDA build of libtorch needs beside `libtorch_cpu.so`.

use std::path::PathBuf;

use libloading::os::unix::RTLD_LAZY;

use crate::{Libtorch, library};

impl Libtorch {
    /// Loads `libtorch_cuda.so` for good, if this libtorch has one. libtorch settles whether it has
    /// CUDA at its first use, so this must come before that.
    pub fn load_cuda(&self) -> Result<(), String> {
        let path = self.path.with_file_name("libtorch_cuda.so");
        if path.is_file() {
            library::open(&path, RTLD_LAZY)?.into_raw();
            self.load_nvrtc_builtins();
        }
        Ok(())
    }

    /// Some kernels are compiled at their first use, by NVRTC. In older wheels NVRTC finds its
    /// library of builtins only if that is loaded already. `import torch` loads it, and so must we.
    fn load_nvrtc_builtins(&self) {
        let Some(packages) = self.path.ancestors().nth(3) else {
            return;
        };
        let entries = |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten();
        for file in
            entries(packages.join("nvidia")).flat_map(|wheel| entries(wheel.path().join("lib")))
        {
            if file
                .file_name()
                .to_string_lossy()
                .starts_with("libnvrtc-builtins.so")
                && let Ok(library) = library::open(&file.path(), RTLD_LAZY)
            {
                library.into_raw();
            }
        }
    }
}
