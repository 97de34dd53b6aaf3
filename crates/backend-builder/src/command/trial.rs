//! The conformance check of a new backend. A false assumption may crash, so it runs in a child
//! process, which prints each claim before it tries it.

use std::env;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Error, Result, bail, ensure};
use tensorx_loader::{Libtorch, conformance, open_backend};

/// Makes the program the child. It is not for users.
pub const FLAG: &str = "--private-trial";

/// The number of assumptions, if all hold.
pub fn try_in_a_child(backend: &Path, libtorch: Option<&Path>) -> Result<usize> {
    let mut child = Command::new(env::current_exe()?);
    child.arg(FLAG).arg(backend).args(libtorch);
    let output = child.stderr(Stdio::inherit()).output()?;
    let claims = String::from_utf8_lossy(&output.stdout);
    if output.status.success() {
        return Ok(claims.lines().count());
    }
    if let (None, Some(claim)) = (output.status.code(), claims.lines().last()) {
        eprintln!("not true: {claim}: the trial ended with {}", output.status);
    }
    bail!(
        "the backend does not work on this libtorch, and was not installed; use a PyTorch release \
         that tensorx supports, or upgrade tensorx"
    )
}

pub fn try_here(backend: &Path, libtorch: &Libtorch) -> Result<()> {
    let table = open_backend(backend, libtorch).map_err(Error::msg)?;
    let mut failures = 0;
    for assumption in conformance::assumptions(table) {
        println!("{}", assumption.claim);
        if let Err(instead) = assumption.check() {
            eprintln!("not true: {}: {instead}", assumption.claim);
            failures += 1;
        }
    }
    ensure!(
        failures == 0,
        "{failures} of the backend's assumptions failed"
    );
    Ok(())
}
