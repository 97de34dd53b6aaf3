# Statuses become exceptions, and a callback's exception becomes a status.

"""
    TensorError

A failure in the library. `kind` is the C status's name in lower case, such as `:dtype`, `:index`,
`:read_only`, `:device` or `:no_backend`; `message` says what went wrong.
"""
struct TensorError <: Exception
    kind::Symbol
    message::String
end

function Base.showerror(io::IO, exception::TensorError)
    print(io, "TensorError (", exception.kind, "): ", exception.message)
    exception.kind === :index && print(io, "\nThe numbers in this message count from 0.")
end

const ERROR_KINDS = Dict{Int32,Symbol}(
    getglobal(C, name) => Symbol(lowercase(chopprefix(String(name), "TX_ERR_")))
    for name in names(C; all=true) if startswith(String(name), "TX_ERR_"))

@inline check(status::Int32) = status == C.TX_OK ? nothing : throw_last_error(status)

# The message belongs to the thread, so nothing here may yield before it has been read.
@noinline function throw_last_error(status::Int32)
    message = unsafe_string(C.tx_last_error())
    ticket = C.tx_take_error_payload(RETURN_TICKET[])
    ticket == C_NULL && throw(TensorError(get(ERROR_KINDS, status, :unknown), message))
    exception = kept(ticket)
    return_ticket(ticket)
    throw(exception)
end

"Runs `f` without letting the task move to another thread, since the library keeps state per thread."
function on_this_thread(f)
    task = current_task()
    was_sticky = task.sticky
    task.sticky = true
    try
        return f()
    finally
        task.sticky = was_sticky
    end
end

"Runs `f` as a callback, and returns its status. If `f` throws, `check` later rethrows the exception."
function as_callback(f)::Int32
    try
        on_this_thread(f)
        return C.TX_OK
    catch exception
        message = "a Julia callback threw $(typeof(exception))"
        return C.tx_callback_error(message, keep(exception), RETURN_TICKET[])
    end
end

"Runs `f` for a callback that has no way to fail. An exception cannot pass through the library."
function as_notice(f, who::String)
    try
        on_this_thread(f)
    catch exception
        Core.println(Core.stderr, "TensorX: ", who, " threw ", typeof(exception))
    end
    return nothing
end

"The list that `fill(buffer, capacity, count)` gives, with a second call if `room` was too little."
function received_list(fill, ::Type{T}, room::Integer) where {T}
    count = Ref{Csize_t}(0)
    while true
        buffer = Vector{T}(undef, room)
        status = fill(buffer, length(buffer), count)
        if status != C.TX_ERR_CAPACITY || count[] < room
            check(status)
            return resize!(buffer, count[])
        end
        room = count[] + 1
    end
end

received_text(fill) = String(received_list(fill, UInt8, 256))
