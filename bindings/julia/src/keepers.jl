# Keeps Julia's objects alive for as long as the library refers to them.
#
# A deleter may run on a thread that Julia does not know, during a collection, or after Julia has
# ended, so it must not enter Julia. Each object gets a semaphore, its *ticket*, as its context, and
# libc's `sem_post` as its deleter. After each collection, we drop the objects whose ticket was posted.

const Ticket = Ptr{Cvoid}

"Enough for a `sem_t` on every platform."
const SEMAPHORE_BYTES = 64

const KEPT = Dict{Ticket,Any}()

# Finalizers wait while a thread holds a spin lock, so one may take it too.
const KEPT_LOCK = Threads.SpinLock()

"Whether a sweep follows the next collection. `KEPT_LOCK` guards it."
const SWEEP_IS_DUE = Ref(false)

"The deleter that goes with each ticket."
const RETURN_TICKET = Ref(C_NULL)

init_keepers() = RETURN_TICKET[] = cglobal(:sem_post)

"Keeps `object` until `RETURN_TICKET[]` has been called on the result."
function keep(@nospecialize(object))
    ticket = Libc.malloc(SEMAPHORE_BYTES)
    ticket == C_NULL && throw(OutOfMemoryError())
    @ccall sem_init(ticket::Ticket, 0::Cint, 0::Cuint)::Cint
    @lock KEPT_LOCK begin
        KEPT[ticket] = object
        SWEEP_IS_DUE[] || sweep_after_next_collection()
    end
    return ticket
end

kept(ticket::Ticket) = @lock KEPT_LOCK KEPT[ticket]

return_ticket(ticket::Ticket) = @ccall sem_post(ticket::Ticket)::Cint

function sweep_after_next_collection()
    SWEEP_IS_DUE[] = true
    finalizer(Ref(0)) do _
        sweep_kept()
        @lock KEPT_LOCK isempty(KEPT) ? (SWEEP_IS_DUE[] = false) : sweep_after_next_collection()
    end
end

"Lets go of the objects whose ticket has been returned."
function sweep_kept()
    @lock KEPT_LOCK filter!(KEPT) do (ticket, _)
        (@ccall sem_trywait(ticket::Ticket)::Cint) == 0 || return true
        @ccall sem_destroy(ticket::Ticket)::Cint
        Libc.free(ticket)
        return false
    end
    return nothing
end
