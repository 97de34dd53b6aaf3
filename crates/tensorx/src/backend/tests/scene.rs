//! A scratch folder with stand-in libraries, and a new process to search it: a process loads once.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, fs, thread};

use tensorx_backend_abi::DIGEST;

/// Set in the child, to the scratch folder.
const FOLDER: &str = "TENSORX_TEST_SCENE";

/// The version of PyTorch that the stand-ins claim. No real backend has it.
pub const BACKEND: &str = "libtensorx_torch_9_7.so";

pub struct Scene(PathBuf);

/// Runs `test` in a new process with an empty environment but for `variables`, whose values are
/// paths in the scene. The test program is linked into the scene's `bin`, so that is "beside this
/// library", and the working directory is its `cwd`. The real libtorch and backend folders, which
/// `make test` names, are the scene's `real` and `real-backends`.
pub fn in_new_process(variables: &[(&str, &str)], test: impl FnOnce(&Scene)) {
    if let Some(folder) = env::var_os(FOLDER) {
        return test(&Scene(folder.into()));
    }
    let name = thread::current().name().unwrap().to_owned();
    let program = env::current_exe().unwrap();
    let scene =
        Scene(program.with_file_name(format!("scene {}-{name}", process::id()).replace(':', "_")));
    let copy = scene.folder("bin").join("program");
    fs::hard_link(program, &copy).unwrap();
    for (variable, link) in [
        ("TENSORX_LIBTORCH", "real"),
        ("TENSORX_BACKEND_DIR", "real-backends"),
    ] {
        let real = env::var_os(variable)
            .unwrap_or_else(|| panic!("set {variable}, as `make test-rust` does"));
        std::os::unix::fs::symlink(real, scene.path(link)).unwrap();
    }
    let value = |path: &str| {
        if path.is_empty() {
            PathBuf::new()
        } else {
            scene.path(path)
        }
    };
    // The system loader forgets a folder of its path that is missing at start-up.
    scene.folder("system/lib");
    let output = Command::new(copy)
        .args(["--exact", &name, "--nocapture"])
        .current_dir(scene.folder("cwd"))
        .env_clear()
        .env(FOLDER, &scene.0)
        .env("PATH", env::var_os("PATH").unwrap())
        .envs(variables.iter().map(|(name, path)| (name, value(path))))
        .output()
        .unwrap();
    fs::remove_dir_all(&scene.0).unwrap();
    let said = [output.stdout, output.stderr].concat();
    let said = String::from_utf8_lossy(&said);
    assert!(
        output.status.success() && said.contains("1 passed"),
        "{said}"
    );
}

impl Scene {
    pub fn path(&self, path: &str) -> PathBuf {
        self.0.join(path)
    }

    fn folder(&self, path: &str) -> PathBuf {
        fs::create_dir_all(self.path(path)).unwrap();
        self.path(path)
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Compiles `source` into a library whose soname is its file's name.
    pub fn library(&self, path: &str, source: &str) -> PathBuf {
        self.library_with(path, source, &[])
    }

    pub fn library_with(&self, path: &str, source: &str, flags: &[&OsStr]) -> PathBuf {
        let library = self.write(path, "");
        let soname = Path::new(path).file_name().unwrap().display();
        let status = Command::new("cc")
            .args([
                "-shared",
                "-fPIC",
                "-nostdlib",
                &format!("-Wl,-soname,{soname}"),
                "-o",
            ])
            .args([&library, &self.write("source.c", source)])
            .args(flags)
            .status();
        assert!(status.unwrap().success());
        library
    }

    /// A libtorch in `folder` that says it is 9.7.3, and does nothing else.
    pub fn libtorch(&self, folder: &str) -> PathBuf {
        self.libtorch_with(folder, 0x09_07_03, "", &[])
    }

    /// The same with another version, `more` source, and more arguments for the compiler.
    pub fn libtorch_with(
        &self,
        folder: &str,
        version: u32,
        more: &str,
        flags: &[&OsStr],
    ) -> PathBuf {
        let source = format!(
            "unsigned long long aoti_torch_abi_version(void) {{ return {version}ULL << 40; }}\n{more}"
        );
        self.library_with(&format!("{folder}/lib/libtorch_cpu.so"), &source, flags)
    }

    /// A backend for that libtorch, of an interface that this release does not have.
    pub fn foreign_backend(&self, folder: &str) -> PathBuf {
        let source = format!(
            "static const unsigned long long digest = {DIGEST}ULL ^ 1;\n\
             const void *tensorx_backend(void) {{ return &digest; }}"
        );
        self.library(&format!("{folder}/{BACKEND}"), &source)
    }

    /// Makes `bin` an install, so that no real one on this machine is asked for its libtorch.
    pub fn install_beside(&self) {
        self.write("bin/libtensorx_torch_8_10.so", "");
        self.write("bin/libtensorx_torch_8_9.so", "");
    }
}
