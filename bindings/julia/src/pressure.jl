# Runs the collector when the library says that tensors pile up, since it cannot see their memory.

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
    # Whoever waits for a foreign thread may be holding the collection up. It is left to the next
    # tensor that Julia's own code makes, on any thread.
    Threads.threadpool() === :foreign ? Threads.atomic_max!(DUE, pressure) : relieve(pressure)
    return nothing
end

@inline answer_due_pressure() = DUE[] == 0 ? nothing : relieve(Threads.atomic_xchg!(DUE, Int32(0)))

@noinline function relieve(pressure::Int32)
    GC.gc(pressure > C.TX_PRESSURE_MILD)
    sweep_nursery()
    return sweep_kept()
end

"The library may outlive Julia, and must not call it then."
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

Runs `hook(device, pressure)` after the collection that memory pressure causes, so that it can
[`release!`](@ref) what a cache holds. `pressure` is `:mild`, `:severe`, or `:exhausted` when an
allocation has failed. Gives a [`Hook`](@ref).
"""
function register_memory_hook(hook)
    callback = @cfunction(run_memory_hook, Cvoid, (Ticket, C.tx_device, Int32))
    return memory_hook(callback, RETURN_TICKET[], keep(hook))
end
