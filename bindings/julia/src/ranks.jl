# Training in several processes, over a collective written in Julia.

public broadcast_parameters!, average_gradients!

const BUCKET_BYTES = 16 << 20

# The collective gets a copy of the data, since it may keep what it gets.
function run_collective(ticket::Ticket, operation::Int32, root::Int32, data::Ptr{Cvoid},
                        count::Csize_t)::Int32
    return as_callback() do
        name, T = operation == C.TX_COLLECTIVE_MAX_INT64 ? (:max, Int64) :
                  operation == C.TX_COLLECTIVE_SUM_FLOAT32 ? (:sum, Float32) :
                  operation == C.TX_COLLECTIVE_SUM_FLOAT64 ? (:sum, Float64) : (:broadcast, UInt8)
        theirs = unsafe_wrap(Array, Ptr{T}(data), count)
        items = Base.copy(theirs)
        invokelatest(kept(ticket), name, items, Int(root))
        length(items) == count || throw(ArgumentError("the collective resized its data"))
        copyto!(theirs, items)
    end
end

"Calls `exchange` with `params`, and with the settings that `settings()` converts for it."
function with_ranks(settings, exchange, collective, params)
    callback = @cfunction(run_collective, Int32, (Ticket, Int32, Int32, Ptr{Cvoid}, Csize_t))
    ticket = keep(collective)
    try
        on_this_thread() do
            list, converted = try
                parameter_list(params), settings()
            catch
                # The other ranks are waiting. The library tells them when it refuses a list.
                C.tx_broadcast_parameters(C_NULL, 1, 0, 1, callback, ticket)
                rethrow()
            end
            check(exchange(list, length(list.handles), converted..., callback, ticket))
        end
    finally
        return_ticket(ticket)
    end
    return params
end

"""
    broadcast_parameters!(collective, params; root=0, bucket_bytes=16 << 20)

Overwrites every rank's `params` with the values of rank `root`'s. Ranks count from 0, as in MPI.
Every rank must call it, and if their parameters do not match, all of them fail.

`collective(operation, data, root)` changes the vector `data` in place, together with the other
ranks. For `:max` and `:sum` each element becomes the largest or the sum of the ranks', and for
`:broadcast` that of rank `root`.
"""
broadcast_parameters!(collective, params; root::Integer=0, bucket_bytes::Integer=BUCKET_BYTES) =
    with_ranks(() -> (Int32(root), Csize_t(bucket_bytes)), C.tx_broadcast_parameters, collective, params)

"""
    average_gradients!(collective, params; weight=1, bucket_bytes=16 << 20)

Replaces each gradient by its mean over the ranks, in which this rank counts `weight` times. The rest
is as for [`broadcast_parameters!`](@ref).
"""
average_gradients!(collective, params; weight::Real=1, bucket_bytes::Integer=BUCKET_BYTES) =
    with_ranks(() -> (Float64(weight), Csize_t(bucket_bytes)), C.tx_average_gradients, collective, params)
