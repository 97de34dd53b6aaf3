//! Memory figures, addresses and copies.

use std::ptr;

use tensorx_cuda::{Device, Error, Location, MemoryInfo, MemoryKind, Stream, locate};

use crate::simulator::{self, MIB, simulated};

#[test]
fn used_memory_counts_the_context_allocations_and_other_processes() {
    simulated(|| {
        simulator::set_device(1);
        simulator::device_memory(3 * MIB);
        simulator::occupy(1, 20 * MIB);
        let [first, second] = [0, 1].map(|index| Device::new(index).unwrap().memory_info());
        assert_eq!(
            first,
            Ok(MemoryInfo {
                used: 8 * MIB,
                total: 256 * MIB
            })
        );
        assert_eq!(
            second,
            Ok(MemoryInfo {
                used: (8 + 3 + 20) * MIB,
                total: 128 * MIB
            })
        );
    });
}

#[test]
fn a_full_device_fails_and_then_recovers() {
    simulated(|| {
        let device = Device::new(1).unwrap();
        simulator::occupy(1, 127 * MIB);
        let call = "cuDevicePrimaryCtxRetain";
        assert_eq!(device.memory_info(), Err(Error::OutOfMemory { call }));
        simulator::occupy(1, 0);
        assert_eq!(device.memory_info().unwrap().used, 8 * MIB);
    });
}

#[test]
fn an_address_tells_its_device_and_kind() {
    simulated(|| {
        simulator::set_device(1);
        let device = Device::new(1).unwrap();
        for (memory, kind) in [
            (simulator::device_memory(64), MemoryKind::Device),
            (simulator::pinned_memory(64), MemoryKind::Pinned),
            (simulator::managed_memory(64), MemoryKind::Managed),
        ] {
            assert_eq!(
                locate(memory.wrapping_byte_add(63)),
                Ok(Some(Location { kind, device }))
            );
        }
        assert_eq!(locate(ptr::from_ref(&device).cast()), Ok(None));
        assert_eq!(locate(ptr::null()), Ok(None));
    });
}

#[test]
fn a_copy_to_pinned_memory_has_finished_on_return() {
    simulated(|| {
        simulator::set_device(1);
        let (device, stream) = (Device::new(1).unwrap(), simulator::new_stream());
        let (there, here) = (simulator::device_memory(4), simulator::pinned_memory(4));
        // SAFETY: both allocations hold four bytes, and only this thread uses them.
        let result = unsafe {
            here.write_bytes(0, 4);
            simulator::hold(1, stream, false);
            simulator::fill(there, 9, 4, stream);
            device.copy_to_host(here, there, 4, stream).unwrap();
            here.cast::<[u8; 4]>().read()
        };
        assert_eq!(result, [9; 4]);
    });
}

#[test]
fn an_empty_copy_needs_no_memory() {
    simulated(|| {
        let (device, null) = (Device::new(0).unwrap(), ptr::null_mut());
        // SAFETY: no byte is copied.
        let copied = unsafe { device.copy_to_host(null, null, 0, Stream::LEGACY) };
        assert_eq!(copied, Ok(()));
    });
}
