//! Fetches PyTorch's headers, which are all that a backend's build needs of it.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use anyhow::{Context, Result};

use crate::libtorch;
use crate::shell::{cache_dir, dist_target, files_in, python, run};
use crate::versions::Torch;

const UNPACK: &str = "\
import sys, zipfile
with zipfile.ZipFile(sys.argv[1]) as wheel:
    wheel.extractall(sys.argv[2], [n for n in wheel.namelist() if n.startswith('torch/include/')])";

/// The `include` folder of `torch`. A release's is downloaded with pip unless the cache has it.
pub fn of(torch: &Torch) -> Result<PathBuf> {
    static ONE_DOWNLOAD: Mutex<()> = Mutex::new(());
    let version = match torch {
        Torch::Headers(include) => return Ok(include.clone()),
        Torch::Release(version) => version,
    };
    let _downloading = ONE_DOWNLOAD.lock();
    // Some headers say how the library was built, which differs between processors.
    let foreign = dist_target().and_then(|target| Some(target.split_once('-')?.0.to_owned()));
    let foreign = foreign.filter(|processor| processor != std::env::consts::ARCH);
    let folder = cache_dir()?.join("headers");
    let folder = folder
        .join(foreign.as_deref().unwrap_or_default())
        .join(version);
    if folder.exists() {
        return Ok(folder);
    }
    if let Some(installed) = libtorch::in_cache(version).filter(|_| foreign.is_none()) {
        return Ok(installed.join("include"));
    }
    let python = python();
    let scratch = folder.with_file_name(format!("partial-{}", std::process::id()));
    fs::create_dir_all(&scratch)?;
    let fetched = (|| {
        eprintln!("Fetching the headers of PyTorch {version}");
        run(Command::new(&python)
            .args([
                "-m",
                "pip",
                "download",
                "--quiet",
                "--no-deps",
                "--no-cache-dir",
            ])
            .args(foreign.map(|processor| format!("--platform=manylinux_2_28_{processor}")))
            .args(["--only-binary=:all:", "--python-version=3.12", "--dest"])
            .arg(&scratch)
            .arg(format!("torch=={version}")))?;
        let wheel = files_in(&scratch)?.pop().context("pip saved no wheel")?;
        run(Command::new(&python)
            .args(["-c", UNPACK])
            .arg(wheel)
            .arg(&scratch))?;
        // Another build may have got there first, which is as good.
        fs::rename(scratch.join("torch/include"), &folder)
            .or_else(|error| if folder.exists() { Ok(()) } else { Err(error) })?;
        anyhow::Ok(())
    })();
    fs::remove_dir_all(&scratch)?;
    fetched.with_context(|| {
        format!("could not fetch the headers of PyTorch {version}; `cargo xtask backend FOLDER` uses those of a libtorch that you have")
    })?;
    Ok(folder)
}
