# Julia's collector cannot see a tensor's memory, so this runs it when the library says that tensors
# are piling up.

public live_bytes, register_memory_hook

"""
    live_bytes(device="cpu")

The bytes on `device` that tensors keep alive, in every language of the process.
"""
live_bytes(device::DeviceLike=CPU) = Int(asked(C.tx_live_bytes, UInt64, c_device(device)))

const PRESSURES = Dict(C.TX_PRESSURE_MILD => :mild, C.TX_PRESSURE_SEVERE => :severe,
                       C.TX_PRESSURE_EXHAUSTED => :exhausted)

"The process that loaded the package. A fork of it has lost the collector's threads."
const PROCESS = Ref{Int32}(0)

"The highest pressure that has been heard and not yet answered, or 0."
const DUE = Threads.Atomic{Int32}(0)

function collect_tensors(::Ptr{Cvoid}, ::C.tx_device, pressure::Int32)
    getpid() == PROCESS[] || return nothing
    # A collection from a thread that Julia did not start could deadlock, if a Julia thread is waiting
    # for this one. So only note the pressure here. The next tensor that Julia makes will answer it.
    Threads.threadpool() === :foreign ? Threads.atomic_max!(DUE, pressure) : relieve(pressure)
    return nothing
end

@inline answer_due_pressure() = DUE[] == 0 ? nothing : relieve(Threads.atomic_xchg!(DUE, Int32(0)))

@noinline function relieve(pressure::Int32)
    GC.gc(pressure > C.TX_PRESSURE_MILD)
    sweep_nursery()
    return sweep_kept()
end

"Registers a hook, and removes it at exit: the library may outlive Julia, and must not call it then."
function memory_hook(callback::Ptr{Cvoid}, deleter::Ptr, context::Ptr{Cvoid})
    hook = Hook(Resource(asked(C.tx_register_memory_hook, Ptr{C.tx_hook}, callback, deleter, context)))
    atexit(() -> remove!(hook))
    return hook
end

function init_pressure()
    PROCESS[] = getpid()
    memory_hook(@cfunction(collect_tensors, Cvoid, (Ptr{Cvoid}, C.tx_device, Int32)), C_NULL, C_NULL)
end

run_memory_hook(ticket::Ticket, device::C.tx_device, pressure::Int32) = as_notice("a memory hook") do
    invokelatest(kept(ticket), name_of(device), get(PRESSURES, pressure, :unknown))
end

"""
    register_memory_hook(hook)

Calls `hook(device, pressure)` when memory is getting short, so that it can [`release!`](@ref) cached
tensors. It runs after TensorX's own garbage collection. `pressure` is `:mild` or `:severe` as tensors
pile up, and `:exhausted` when an allocation has failed. `hook` is kept until you pass the returned
[`Hook`](@ref) to [`remove!`](@ref).
"""
function register_memory_hook(hook)
    callback = @cfunction(run_memory_hook, Cvoid, (Ticket, C.tx_device, Int32))
    return memory_hook(callback, RETURN_TICKET[], keep(hook))
end
