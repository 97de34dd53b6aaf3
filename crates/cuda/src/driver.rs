//! Loads and initializes the driver, once, and turns its statuses into errors.

use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU32, Ordering};
use std::{fmt, process, ptr};

use libloading::Library;

use crate::ffi::{self, Basics, CUdevice, CUresult, ContextEvents, Functions};
use crate::{Error, Result};

/// A CUDA version or a compute capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    /// The number before the point.
    pub major: i32,
    /// The number after it.
    pub minor: i32,
}

impl Version {
    /// The oldest CUDA version whose driver has every function that this crate calls.
    /// libtorch has a minimum of its own, which is higher.
    pub const MINIMUM: Self = Self {
        major: 11,
        minor: 4,
    };
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// The newest CUDA version that the installed driver supports.
///
/// This loads the driver without initializing it, so a child forked later can still use CUDA.
pub fn driver_version() -> Result<Version> {
    Loaded::get()?.version()
}

/// `libcuda.so.1`, which may yet turn out to be a stub or too old.
struct Loaded {
    library: &'static Library,
    basics: Basics,
}

impl Loaded {
    fn get() -> Result<&'static Self> {
        static LOADED: OnceLock<Result<Loaded>> = OnceLock::new();
        let loaded = LOADED.get_or_init(|| Self::open().map_err(no_driver));
        loaded.as_ref().map_err(Error::clone)
    }

    fn open() -> std::result::Result<Self, libloading::Error> {
        static LIBRARY: OnceLock<Library> = OnceLock::new();
        // SAFETY: the driver's initializers ask nothing of us. It is never unloaded.
        let library = unsafe { Library::new("libcuda.so.1") }?;
        let library = LIBRARY.get_or_init(|| library);
        // SAFETY: the table has the signatures of `cuda.h`.
        let basics = unsafe { Basics::load(library) }?;
        Ok(Self { library, basics })
    }

    fn version(&self) -> Result<Version> {
        let mut number = 0;
        // SAFETY: the output is a local.
        let status = unsafe { (self.basics.cuDriverGetVersion)(&mut number) };
        self.check("cuDriverGetVersion", status)?;
        Ok(Version {
            major: number / 1000,
            minor: number % 1000 / 10,
        })
    }

    fn check(&self, call: &'static str, code: CUresult) -> Result<()> {
        Err(match code {
            ffi::SUCCESS => return Ok(()),
            ffi::ERROR_OUT_OF_MEMORY => Error::OutOfMemory { call },
            ffi::ERROR_DEINITIALIZED => Error::ShutDown,
            ffi::ERROR_STUB_LIBRARY => Error::StubDriver,
            ffi::ERROR_NO_DEVICE => Error::NoDevice,
            _ if ffi::STICKY_ERRORS.contains(&code) => Error::Broken {
                description: text_of(code, self.basics.cuGetErrorString),
            },
            _ => Error::Driver {
                call,
                code,
                name: text_of(code, self.basics.cuGetErrorName),
                description: text_of(code, self.basics.cuGetErrorString),
            },
        })
    }
}

fn no_driver(error: libloading::Error) -> Error {
    // libloading keeps the loader's own words in the error's source.
    let source = std::error::Error::source(&error);
    Error::NoDriver {
        reason: source.unwrap_or(&error).to_string(),
    }
}

fn text_of(
    code: CUresult,
    look_up: unsafe extern "C" fn(CUresult, *mut *const c_char) -> CUresult,
) -> String {
    let mut text = ptr::null();
    // SAFETY: the output is a local.
    if unsafe { look_up(code, &mut text) } != ffi::SUCCESS || text.is_null() {
        return "an unknown error".to_owned();
    }
    // SAFETY: the driver gave a static C string.
    unsafe { CStr::from_ptr(text) }
        .to_string_lossy()
        .into_owned()
}

/// What is kept for one device.
pub(crate) struct Slot {
    pub(crate) handle: CUdevice,
    /// Its primary context, or null until that is first needed.
    pub(crate) context: AtomicPtr<c_void>,
}

/// An initialized driver with at least one device.
pub(crate) struct Driver {
    loaded: &'static Loaded,
    pub(crate) functions: Functions,
    pub(crate) context_events: Option<ContextEvents>,
    pub(crate) devices: Vec<Slot>,
}

/// Calls a driver function and checks its status. Needs an `unsafe` block.
macro_rules! call {
    ($driver:expr, $name:ident($($argument:expr),*)) => {
        $driver.check(stringify!($name), ($driver.functions.$name)($($argument),*))
    };
}
pub(crate) use call;

impl Driver {
    /// Every use of the driver starts here, so that a forked child never reaches it.
    pub(crate) fn get() -> Result<&'static Self> {
        static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();
        static OWNER: AtomicU32 = AtomicU32::new(0);

        let loaded = Loaded::get()?;
        // Claimed first: a child forked in mid-initialization would wait for `DRIVER` forever.
        let this = process::id();
        let claim = OWNER.compare_exchange(0, this, Ordering::Relaxed, Ordering::Relaxed);
        if claim.is_err_and(|owner| owner != this) {
            return Err(match DRIVER.get() {
                Some(Err(error)) => error.clone(),
                _ => Error::Forked,
            });
        }
        let driver = DRIVER.get_or_init(|| Self::initialize(loaded));
        driver.as_ref().map_err(Error::clone)
    }

    fn initialize(loaded: &'static Loaded) -> Result<Self> {
        let found = loaded.version()?;
        if found < Version::MINIMUM {
            return Err(Error::DriverTooOld { found });
        }
        // SAFETY: the table has the signatures of `cuda.h`.
        let functions = unsafe { Functions::load(loaded.library) }.map_err(no_driver)?;
        // SAFETY: as above.
        let context_events = unsafe { ContextEvents::load(loaded.library) }.ok();
        let mut driver = Self {
            loaded,
            functions,
            context_events,
            devices: Vec::new(),
        };

        // SAFETY: zero is the only valid flag.
        match unsafe { call!(driver, cuInit(0)) } {
            // The driver's answer in a child whose parent initialized it through another library.
            Err(Error::Driver {
                code: ffi::ERROR_NOT_INITIALIZED,
                ..
            }) if never_executed() => {
                return Err(Error::Forked);
            }
            outcome => outcome?,
        }
        let mut count = 0;
        // SAFETY: the output is a local.
        unsafe { call!(driver, cuDeviceGetCount(&mut count)) }?;
        for index in 0..count {
            let mut handle = 0;
            // SAFETY: the output is a local.
            unsafe { call!(driver, cuDeviceGet(&mut handle, index)) }?;
            driver.devices.push(Slot {
                handle,
                context: AtomicPtr::default(),
            });
        }
        if driver.devices.is_empty() {
            Err(Error::NoDevice)
        } else {
            Ok(driver)
        }
    }

    pub(crate) fn device_count(&self) -> i32 {
        // The driver gave the length as an `int`.
        self.devices.len() as i32
    }

    pub(crate) fn check(&self, call: &'static str, code: CUresult) -> Result<()> {
        self.loaded.check(call, code)
    }
}

/// Whether this process was forked and has not called `exec` since. A broken installation can make
/// `cuInit` fail just as a fork does, and should not be blamed on one.
fn never_executed() -> bool {
    const PF_FORKNOEXEC: u32 = 0x40;
    let status = std::fs::read("/proc/self/stat").unwrap_or_default();
    // The flags are the seventh field after the program's name, which may itself hold anything.
    String::from_utf8_lossy(&status)
        .rsplit_once(')')
        .and_then(|(_, fields)| fields.split_whitespace().nth(6)?.parse::<u32>().ok())
        .is_some_and(|flags| flags & PF_FORKNOEXEC != 0)
}
