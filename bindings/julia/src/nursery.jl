# Releases short-lived tensors without finalizers.
#
# An object with a finalizer outlives the collection that finds it dead, and a hundred thousand of
# those make Julia run a full collection. Finalizers also free in bursts, which overflow malloc's
# thread cache.
#
# So a new tensor gets no finalizer. It goes into the *nursery*, a ring of weak references, where it
# takes the oldest slot. If that slot's previous tensor is dead, its handle is released then. If it is
# still alive, it leaves the nursery and gets a finalizer.

"Enough to share the cost of a collection, and few enough for their memory to stay in the cache."
const SLOTS = 4096

mutable struct Nursery
    "Guards every field, and each tensor's `slot`. Nothing is released under it: a deleter may block."
    const lock::Threads.SpinLock
    "Each slot's tensor. The `WeakRef`s are reused, since a new one would also outlive a collection."
    const watchers::Vector{WeakRef}
    const handles::Vector{Handle}
    "The slot that was filled last."
    newest::Int
    "How many slots have been filled since the last collection."
    fresh::Int
    "Whether the nursery itself asked for this collection. If so, `watch` releases the dead one by one."
    @atomic is_lazy::Bool
    is_closed::Bool
end

const NURSERY = Nursery(Threads.SpinLock(), WeakRef[], Handle[], 0, 0, false, false)

function init_nursery()
    # The collector knows only the weak references that were made in this process.
    append!(NURSERY.watchers, (WeakRef(nothing) for _ in 1:SLOTS))
    append!(NURSERY.handles, Base.fill(NO_HANDLE, SLOTS))
    sweep_nursery_after_each_collection()
    atexit(close_nursery)
end

@inline watcher(slot::Integer) = @inbounds NURSERY.watchers[slot]
@inline slot_after(slot::Int) = mod(slot, SLOTS) + 1

"Brings a handle that will soon be released back into the cache. Any address is harmless."
@inline prefetch(handle::Handle) = for line in (handle, handle + 64, handle + 128)
    ccall("llvm.prefetch", llvmcall, Cvoid, (Ptr{Int8}, Int32, Int32, Int32), line, 1, 3, 1)
end

"Puts the new tensor `t` in the oldest slot."
function watch(t::Tensor, handle::Handle)
    @inline lock(NURSERY.lock)
    slot = slot_after(NURSERY.newest)
    (watcher(slot).value !== nothing || NURSERY.is_closed) && return make_room_for(t, handle, slot)
    dead = @inbounds NURSERY.handles[slot]
    @inbounds NURSERY.handles[slot] = handle
    watcher(slot).value = t
    @atomic :monotonic t.slot = slot % Int32
    NURSERY.newest = slot
    NURSERY.fresh += 1
    prefetch(@inbounds NURSERY.handles[slot_after(slot + 1)])
    @inline unlock(NURSERY.lock)
    dead == NO_HANDLE || C.tx_release(dead)
    return nothing
end

"The rest of `watch` where the slot is taken. It is entered with the lock held, and unlocks it."
@noinline function make_room_for(t::Tensor, handle::Handle, slot::Int)
    if NURSERY.is_closed
        unlock(NURSERY.lock)
        return give_finalizer(t)
    elseif NURSERY.fresh >= SLOTS
        NURSERY.fresh = 0
        unlock(NURSERY.lock)
        @atomic NURSERY.is_lazy = true
        try
            GC.gc(false)
        finally
            @atomic NURSERY.is_lazy = false
        end
    else
        survivor = evict(slot)
        unlock(NURSERY.lock)
        survivor === nothing || give_finalizer(survivor)
    end
    return watch(t, handle)
end

"Takes the tensor out of a slot, unless it is gone. The caller holds the lock."
@inline function evict(slot::Integer)
    t = watcher(slot).value
    t isa Tensor || return nothing
    @atomic :monotonic t.slot = 0
    watcher(slot).value = nothing
    @inbounds NURSERY.handles[slot] = NO_HANDLE
    return t
end

"Releases `t` if it has a slot, and tells whether it had."
function release_watched(t::Tensor)
    @inline lock(NURSERY.lock)
    slot, handle = (@atomic :monotonic t.slot), NO_HANDLE
    if slot != 0 && watcher(slot).value === t
        handle = @atomic :monotonic t.handle
        @atomic :monotonic t.handle = NO_HANDLE
        evict(slot)
        # The next tensor takes the same slot, so that a loop with `release!` needs no collection.
        if slot == NURSERY.newest
            NURSERY.newest -= 1
            NURSERY.fresh = Base.max(NURSERY.fresh - 1, 0)
        end
    end
    @inline unlock(NURSERY.lock)
    handle == NO_HANDLE || C.tx_release(handle)
    return slot != 0
end

"""
Whether the collector has found `t` dead, so that its handle is the nursery's to release. The
finalizer of an object that held `t` can still reach it.
"""
@inline function is_abandoned(t::Tensor)
    slot = @atomic :monotonic t.slot
    return slot != 0 && watcher(slot).value !== t && keeps_its_slot(t)
end

# Another thread may just have evicted it.
@noinline keeps_its_slot(t::Tensor) = @lock NURSERY.lock (@atomic :monotonic t.slot) != 0

"Releases the handle of every tensor that is gone."
function sweep_nursery()
    dead = Handle[]
    @lock NURSERY.lock for (slot, handle) in enumerate(NURSERY.handles)
        handle != NO_HANDLE && watcher(slot).value === nothing || continue
        push!(dead, handle)
        NURSERY.handles[slot] = NO_HANDLE
    end
    foreach(C.tx_release, dead)
end

function sweep_nursery_after_each_collection()
    finalizer(Ref(0)) do _
        @lock NURSERY.lock NURSERY.fresh = 0
        NURSERY.is_closed || sweep_nursery_after_each_collection()
        (@atomic NURSERY.is_lazy) || sweep_nursery()
    end
    return nothing
end

"Gives every tensor a finalizer from now on, since Julia runs those as it exits."
function close_nursery()
    survivors = @lock NURSERY.lock begin
        NURSERY.is_closed = true
        filter(!isnothing, map(evict, 1:SLOTS))
    end
    foreach(give_finalizer, survivors)
    sweep_nursery()
end
