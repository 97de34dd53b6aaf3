//! Memory that libtorch did not allocate: ours, or someone's that we took over.

use std::cell::Cell;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{self, NonNull};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, AtomicUsize, Ordering};

use tensorx_backend_abi::{Description, Release};
use tensorx_dlpack::DLDeviceType;
use triomphe::Arc;

use crate::error::fail;
use crate::guest::gate;
use crate::tensor::Node;
use crate::{Device, Result, cuda, usage};

/// What consumers such as JAX need to take memory without a copy.
const ALIGNMENT: usize = 64;

/// Frees some memory when dropped, exactly once.
pub(crate) struct Owner {
    release: Option<Release>,
    context: *mut c_void,
    /// The GPU whose work must finish before the release, or -1. `gpu_bytes` is the size of the
    /// memory that waits.
    gpu: AtomicI32,
    gpu_bytes: AtomicUsize,
}

// SAFETY: every constructor requires that the release may run on any thread.
unsafe impl Send for Owner {}
// SAFETY: a shared reference gives access to nothing but the atomics.
unsafe impl Sync for Owner {}

impl Owner {
    const fn new(release: Option<Release>, context: *mut c_void) -> Self {
        Self {
            release,
            context,
            gpu: AtomicI32::new(-1),
            gpu_bytes: AtomicUsize::new(0),
        }
    }

    pub const fn none() -> Self {
        Self::new(None, ptr::null_mut())
    }

    /// Makes the release wait for the work that is then queued on GPU `index`.
    pub fn wait_for_gpu(&self, index: i32, bytes: usize) {
        self.gpu.store(index, Ordering::Relaxed);
        self.gpu_bytes.fetch_max(bytes, Ordering::Relaxed);
    }

    /// # Safety
    /// `release(context)` must be sound once, from any thread.
    pub unsafe fn from_deleter(release: Option<Release>, context: *mut c_void) -> Self {
        Self::new(release, context)
    }

    pub fn from_value<T: Send + 'static>(value: T) -> Self {
        unsafe extern "C" fn drop_box<T>(context: *mut c_void) {
            // SAFETY: the box from below, released once.
            let value = unsafe { Box::from_raw(context.cast::<T>()) };
            // libtorch may be the caller, and a panic cannot pass through it.
            let _ = catch_unwind(AssertUnwindSafe(|| drop(value)));
        }
        if !std::mem::needs_drop::<T>() {
            return Self::none();
        }
        Self::new(Some(drop_box::<T>), Box::into_raw(Box::new(value)).cast())
    }

    /// `bytes` zeroed bytes of host memory, and their address.
    pub fn allocate(bytes: usize) -> Result<(Self, NonNull<u8>)> {
        // calloc gets large blocks zeroed from the kernel without touching them.
        // SAFETY: any size may be asked for.
        let attempt = || unsafe { libc::calloc(bytes.saturating_add(ALIGNMENT), 1) };
        let mut block = attempt();
        if block.is_null() && usage::ran_out(Device::CPU) {
            block = attempt();
        }
        let Some(start) = NonNull::new(block.cast::<u8>()) else {
            fail!(OutOfMemory, "cannot allocate {bytes} bytes of host memory");
        };
        // SAFETY: the block has `ALIGNMENT` bytes to spare.
        let data = unsafe { start.add(start.addr().get().wrapping_neg() % ALIGNMENT) };
        Ok((Self::new(Some(libc::free), block), data))
    }
}

type Queue = Vec<(Release, *mut c_void)>;

/// How many deleters may run inside one another before further ones wait their turn.
const DEEPEST: usize = 16;

thread_local! {
    /// How many deleters are running on this thread, and the outermost one's queue.
    static RUNNING: Cell<(usize, *mut Queue)> = const { Cell::new((0, ptr::null_mut())) };
}

impl Drop for Owner {
    /// A tensor passed back and forth between runtimes is a chain of deleters, each calling the
    /// next. Queueing the deep ones keeps a chain of any length off the stack.
    fn drop(&mut self) {
        let Some(release) = self.release else { return };
        if let index @ 0.. = *self.gpu.get_mut() {
            let later = Self::new(self.release, self.context);
            return cuda::release_after_work(index, *self.gpu_bytes.get_mut(), later);
        }
        let (depth, outer_queue) = RUNNING.get();
        if depth >= DEEPEST {
            // SAFETY: the queue lives in a frame below on this thread, which is not using it now.
            return unsafe { (*outer_queue).push((release, self.context)) };
        }
        let mut own_queue = Queue::new();
        let queue = if depth == 0 {
            &raw mut own_queue
        } else {
            outer_queue
        };
        RUNNING.set((depth + 1, queue));
        let mut next = Some((release, self.context));
        while let Some((release, context)) = next {
            // SAFETY: the constructors' contract; each pair comes from an owner dropped once.
            gate::outside(|| unsafe { release(context) });
            next = if depth == 0 {
                // SAFETY: at depth 0 the queue is this frame's, and no deleter is running.
                unsafe { (*queue).pop() }
            } else {
                None
            };
        }
        RUNNING.set((depth, outer_queue));
    }
}

/// What every tensor on one block of memory has in common.
pub(crate) struct Memory {
    pub owner: Owner,
    /// As its producer named it. libtorch sees pinned and managed memory as the CPU's.
    pub device: Device,
    /// DLPack's flags, as every export repeats them.
    pub flags: u64,
    /// Not 0 only on devices whose address is a handle that an offset cannot be added to.
    pub byte_offset: u64,
    /// Whether this is a copy that stands in for memory which libtorch cannot address.
    pub is_snapshot: bool,
    /// Set if the elements never change, so that one snapshot serves every operator.
    pub lasting_snapshot: Option<Box<OnceLock<Arc<Node>>>>,
    /// The writable tensor that this is a read-only alias of. Autograd counts their writes as one.
    pub source: Option<Arc<Node>>,
    /// Whether the memory is only lent to us, as it is to a kernel. The lender then makes sure that
    /// a GPU has finished with it before it is reused.
    pub is_borrowed: bool,
}

impl Memory {
    pub fn new(owner: Owner, device: Device, flags: u64) -> Self {
        Self {
            owner,
            device,
            flags,
            byte_offset: 0,
            is_snapshot: false,
            lasting_snapshot: None,
            source: None,
            is_borrowed: false,
        }
    }

    /// False if releasing it frees nothing, since it is borrowed or another tensor's.
    #[inline]
    pub fn is_owned(&self) -> bool {
        self.owner.release.is_some()
    }

    /// A reference for a libtorch storage to hold: its deleter and context.
    pub fn lend(memory: &Arc<Self>, bytes: usize) -> (Release, *mut c_void) {
        if memory.device.device_type == DLDeviceType::CUDA && !memory.is_borrowed {
            memory.owner.wait_for_gpu(memory.device.device_id, bytes);
        }
        (
            release_lent,
            Arc::into_raw(memory.clone()).cast_mut().cast(),
        )
    }

    /// The memory behind a result of libtorch's, if this core lent it. This is how a view inherits
    /// its owner, device label and read-only flag, whatever the operator's schema says.
    ///
    /// # Safety
    /// `tensor` must come from the backend and still be alive.
    #[inline]
    pub unsafe fn behind(tensor: &Description) -> Option<Arc<Self>> {
        let ours = tensor
            .release
            .is_some_and(|release| ptr::fn_addr_eq(release, release_lent as Release));
        // SAFETY: our deleter's context is a reference from `lend`, which the storage keeps.
        let lent = ours.then(|| unsafe {
            std::mem::ManuallyDrop::new(Arc::from_raw(tensor.context.cast::<Self>()))
        });
        lent.map(|memory| Arc::clone(&memory))
    }
}

#[inline(never)]
unsafe extern "C" fn release_lent(context: *mut c_void) {
    // SAFETY: the reference from `lend`, which a storage releases once.
    drop(unsafe { Arc::from_raw(context.cast::<Memory>()) });
}
