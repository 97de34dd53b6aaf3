//! Runs the C++ compiler. No path goes through a shell or into a source file.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use tempfile::TempDir;

use crate::Unit;

/// Uses each part of C++20 that came late to compilers and that the backend needs.
const PROBE: &str = "\
#include <algorithm>
#include <bit>
#include <span>
constinit thread_local int numbers[1];
bool probe() {
  return std::ranges::any_of(std::span(numbers), []<class T>(T n) { return std::bit_cast<float>(n) > 0; });
}
#if !_GLIBCXX_USE_CXX11_ABI
#error tensorx_another_abi
#endif
";

const ADVICE: &str = "install g++ 11 or later, or name such a compiler in CXX";

/// The libraries that a backend needs at run time, by the names that libtorch gives them.
const LIBTORCH: [&str; 2] = ["libc10.so", "libtorch_cpu.so"];

/// The compiler in `CXX`, with the flags in `CXXFLAGS` and `LDFLAGS`.
#[derive(Hash)]
pub struct Compiler {
    command: Vec<String>,
    flags: Vec<String>,
    link_flags: Vec<String>,
    /// What it prints for `--version`.
    version: String,
}

/// The words of a variable, as a shell would split them.
fn words(variable: &str) -> Result<Vec<String>> {
    let text = env::var(variable).unwrap_or_default();
    shlex::split(&text).with_context(|| format!("{variable} has a quote that is not closed"))
}

fn complaint(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr)
        .trim_end()
        .to_owned()
}

impl Compiler {
    /// The one that the environment names, or `c++`.
    pub fn from_env() -> Result<Self> {
        let named = env::var("CXX").unwrap_or_default();
        let command = match named.trim() {
            "" => vec!["c++".into()],
            path if Path::new(path).is_file() => vec![path.into()],
            _ => words("CXX")?,
        };
        ensure!(!command.is_empty(), "CXX names no compiler; {ADVICE}");
        let mut compiler = Self {
            command,
            flags: words("CXXFLAGS")?,
            link_flags: words("LDFLAGS")?,
            version: String::new(),
        };
        let printed = compiler.output(compiler.start().arg("--version"))?.stdout;
        compiler.version = String::from_utf8_lossy(&printed).into_owned();
        Ok(compiler)
    }

    /// Its own name for itself, with its version.
    pub fn name(&self) -> &str {
        self.version.lines().next().unwrap_or(&self.command[0])
    }

    fn start(&self) -> Command {
        let mut command = Command::new(&self.command[0]);
        // The messages that we read are the English ones.
        command.args(&self.command[1..]).env("LC_ALL", "C");
        command
    }

    fn output(&self, command: &mut Command) -> Result<Output> {
        let output = command.output();
        output.with_context(|| format!("there is no C++ compiler `{}`; {ADVICE}", self.command[0]))
    }

    fn link_with(&self, command: &mut Command) -> Result<()> {
        let output = self.output(command)?;
        ensure!(
            output.status.success(),
            "{} could not link:\n{}",
            self.name(),
            complaint(&output)
        );
        Ok(())
    }

    /// Fails, within a second or two, unless it can build a backend.
    pub fn check(&self) -> Result<()> {
        let scratch = TempDir::with_prefix("tensorx-")?;
        let probe = scratch.path().join("probe.cpp");
        fs::write(&probe, PROBE)?;
        let mut command = self.start();
        command
            .args(["-std=c++20", "-fsyntax-only"])
            .args(&self.flags);
        let output = self.output(command.arg(probe))?;
        let said = complaint(&output);
        if said.contains("tensorx_another_abi") {
            bail!(
                "{} builds for another C++ ABI than libtorch's, which is libstdc++'s with \
                 _GLIBCXX_USE_CXX11_ABI=1; check CXXFLAGS, or {ADVICE}",
                self.name()
            );
        }
        ensure!(
            output.status.success(),
            "{} is too old for C++20, or does not take the flags in CXXFLAGS; {ADVICE}. It said:\n{said}",
            self.name()
        );
        Ok(())
    }

    /// Compiles `unit` of the C++ in `source` against the headers in `include`.
    pub fn compile(&self, unit: &Unit, source: &Path, include: &Path, object: &Path) -> Result<()> {
        let scratch = TempDir::with_prefix("tensorx-")?;
        let whole = scratch.path().join(format!("{}.cpp", unit.name));
        let line = |file: &PathBuf| format!("#include \"{}\"\n", file.display());
        fs::write(
            &whole,
            unit.sources(source)?.iter().map(line).collect::<String>(),
        )?;

        let mut command = self.start();
        command.args([
            "-std=c++20",
            unit.optimization,
            "-DNDEBUG",
            "-fPIC",
            "-fno-plt",
        ]);
        command.args([
            "-fvisibility=hidden",
            "-fno-strict-aliasing",
            "-ffunction-sections",
        ]);
        // With it, libtorch's headers include the operators that they use, and not all of them.
        command.arg("-DAT_PER_OPERATOR_HEADERS");
        command.arg("-I").arg(source).arg("-isystem").arg(include);
        // No folder of this machine gets into `__FILE__`.
        for (folder, name) in [
            (scratch.path(), "=."),
            (source, "=."),
            (include, "=include"),
        ] {
            let mut flag = OsString::from("-ffile-prefix-map=");
            flag.extend([folder.as_os_str(), name.as_ref()]);
            command.arg(flag);
        }
        command
            .args(&self.flags)
            .arg("-c")
            .arg(whole)
            .arg("-o")
            .arg(object);
        let output = self.output(&mut command)?;
        if output.status.success() {
            return Ok(());
        }
        let said = complaint(&output);
        let is_lost = |line: &&str| {
            line.ends_with("No such file or directory") || line.ends_with("file not found")
        };
        match said.lines().find(is_lost) {
            Some(line) => bail!(
                "a header is missing, so those in {} are incomplete; install that libtorch again. \
                 The compiler said:\n{line}",
                include.display()
            ),
            None => bail!(
                "{said}\n{} could not compile the backend against {} ({}); if that PyTorch is \
                 newer than this tensorx, upgrade tensorx",
                self.name(),
                include.display(),
                output.status
            ),
        }
    }

    /// Turns the static library of the Rust half into one small object with only what is used.
    pub fn prelink(&self, archive: &Path, object: &Path) -> Result<()> {
        let mut command = self.start();
        command.args([
            "-r",
            "-nostdlib",
            "-Wl,--gc-sections,--strip-debug,-u,tensorx_backend",
        ]);
        // Rust's standard library also carries its bitcode, which is twenty times the size of the
        // rest. The unwind tables must be kept although nothing refers to them: without them no
        // exception could be caught.
        let scratch = TempDir::with_prefix("tensorx-")?;
        let script = scratch.path().join("script");
        fs::write(
            &script,
            "SECTIONS {
  .eh_frame 0 : { KEEP(*(.eh_frame)) }
  /DISCARD/ : { *(.llvmbc) *(.llvmcmd) }
}
",
        )?;
        self.link_with(
            command
                .arg("-T")
                .arg(script)
                .arg(archive)
                .arg("-o")
                .arg(object),
        )
    }

    /// Links the units' objects and the bridge into a backend.
    pub fn link(&self, objects: &[PathBuf], bridge: &Path, backend: &Path) -> Result<()> {
        let scratch = TempDir::with_prefix("tensorx-")?;
        let exports = scratch.path().join("exports");
        fs::write(&exports, "{ global: tensorx_backend; local: *; };\n")?;
        let mut command = self.start();
        command.args([
            "-shared",
            "-pthread",
            "-Wl,--gc-sections,-z,nodelete,-z,relro,-z,now",
        ]);
        command
            .args(["-Xlinker", "--version-script", "-Xlinker"])
            .arg(exports);
        command
            .args(objects)
            .arg(bridge)
            .args(["-ldl", "-Wl,--push-state,--no-as-needed"]);
        // Empty libraries with libtorch's sonames give the right dependencies, and no run path.
        for name in LIBTORCH {
            let empty = scratch.path().join(name);
            let mut make = self.start();
            make.args(["-shared", "-nostdlib", "-x", "c++", "/dev/null"]);
            self.link_with(
                make.arg(format!("-Wl,-soname,{name}"))
                    .arg("-o")
                    .arg(&empty),
            )?;
            command.arg(empty);
        }
        command.arg("-Wl,--pop-state").args(&self.link_flags);
        self.link_with(command.arg("-o").arg(backend))
    }
}
