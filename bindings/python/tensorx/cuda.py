"""NVIDIA GPUs: devices, memory figures and streams. Importing this touches no driver."""

from ._native.cuda import (
    active_bytes,
    allocated_bytes,
    available,
    compute_capability,
    current_device,
    device_count,
    device_name,
    empty_cache,
    finish_releases,
    from_array_interface,
    manual_seed_all,
    peak_active_bytes,
    peak_reserved_bytes,
    probe_device,
    reset_peak_stats,
    set_cudnn_benchmark,
    set_current_device,
    synchronize,
    utilization,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._cuda_classes import (
        DeviceInfo,
        MemoryInfo,
        MemoryStats,
        Stream,
        current_stream,
        devices,
        memory_info,
        memory_stats,
        record_stream,
        set_current_stream,
        usable_devices,
        wait_for_stream,
    )
else:

    def __getattr__(name: str) -> object:
        """Imports the classes at their first use, since what they import would slow every start."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from . import _cuda_classes

        return globals().setdefault(name, getattr(_cuda_classes, name))

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "DeviceInfo",
    "MemoryInfo",
    "MemoryStats",
    "Stream",
    "active_bytes",
    "allocated_bytes",
    "available",
    "compute_capability",
    "current_device",
    "current_stream",
    "device_count",
    "device_name",
    "devices",
    "empty_cache",
    "finish_releases",
    "from_array_interface",
    "manual_seed_all",
    "memory_info",
    "memory_stats",
    "peak_active_bytes",
    "peak_reserved_bytes",
    "probe_device",
    "record_stream",
    "reset_peak_stats",
    "set_cudnn_benchmark",
    "set_current_device",
    "set_current_stream",
    "synchronize",
    "usable_devices",
    "utilization",
    "wait_for_stream",
]
