# libtorch's warnings, and the library's.

log_warning(message::String) = @warn message _id = Symbol(hash(message)) maxlog = 1

function run_warning_handler(ticket::Ticket, message::Cstring)
    text = unsafe_string(message)
    return as_notice(() -> invokelatest(kept(ticket), text), "the warning handler")
end

"""
    set_warning_handler(handler)

Makes `handler(message)` take the process's warnings; `nothing` drops them. At first each is logged
once with `@warn`.
"""
function set_warning_handler(handler)
    callback = @cfunction(run_warning_handler, Cvoid, (Ticket, Cstring))
    C.tx_set_warning_handler(callback, RETURN_TICKET[], keep(handler))
end

set_warning_handler(::Nothing) = C.tx_set_warning_handler(C_NULL, C_NULL, C_NULL)
