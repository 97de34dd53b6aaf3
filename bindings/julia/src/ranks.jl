# Training in several processes, over a collective written in Julia.

public broadcast_parameters!, average_gradients!

const BUCKET_BYTES = 16 << 20

# The collective gets a copy of the data, since it may keep it after the library has freed its own.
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

"""
Calls the C function `exchange` on `params` and `settings()...`. The settings are a function so that
an error in converting them, like one in `params`, can be reported to the other ranks.
"""
function with_ranks(settings, exchange, collective, params)
    callback = @cfunction(run_collective, Int32, (Ticket, Int32, Int32, Ptr{Cvoid}, Csize_t))
    ticket = keep(collective)
    try
        on_this_thread() do
            list, converted = try
                parameter_list(params), settings()
            catch
                # The other ranks are waiting. Pass a bad list, and the library tells them that we failed.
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

Overwrites `params` on every rank with the values that they have on rank `root`. Ranks count from 0,
as in MPI. Every rank must call it. If their parameters differ in size or type, all of them throw.

You supply the communication. Every rank gets the same series of calls
`collective(operation, data, root)`, and must change the vector `data` in place:

- for `:max` and `:sum`, each element becomes the largest or the sum over all the ranks;
- for `:broadcast`, the data becomes that of rank `root`.

What `collective` returns is ignored. `data` holds `Int64`, `Float32`, `Float64` or `UInt8`, and
tensors are packed into it about `bucket_bytes` at a time.
"""
broadcast_parameters!(collective, params; root::Integer=0, bucket_bytes::Integer=BUCKET_BYTES) =
    with_ranks(() -> (Int32(root), Csize_t(bucket_bytes)), C.tx_broadcast_parameters, collective, params)

"""
    average_gradients!(collective, params; weight=1, bucket_bytes=16 << 20)

Replaces the gradient of each of `params` by its weighted mean over the ranks.

Every rank must call it. `weight` is this rank's share, such as the size of its batch. A rank that
lacks a gradient counts it as zero. See [`broadcast_parameters!`](@ref) for the other arguments.
"""
average_gradients!(collective, params; weight::Real=1, bucket_bytes::Integer=BUCKET_BYTES) =
    with_ranks(() -> (Float64(weight), Csize_t(bucket_bytes)), C.tx_average_gradients, collective, params)
