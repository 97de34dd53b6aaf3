# Seeded streams of random numbers.

"""
    Generator(seed; device="cpu")

A stream of random numbers for [`rand_with`](@ref) and its siblings. It draws what a
`torch.Generator` with this seed draws.
"""
struct Generator
    stream::Resource{C.tx_generator}

    Generator(seed::Integer; device::DeviceLike=CPU) =
        new(Resource(asked(C.tx_generator_new, Ptr{C.tx_generator}, seed, c_device(device))))
end

Base.cconvert(::Type{Ptr{C.tx_generator}}, generator::Generator) = generator.stream
release!(generator::Generator) = release!(generator.stream)
destroy(pointer::Ptr{C.tx_generator}) = C.tx_generator_release(pointer)

"""
    manual_seed(generator::Generator, seed)

Starts the generator's stream again from `seed`.
"""
manual_seed(generator::Generator, seed::Integer) =
    check(C.tx_generator_manual_seed(generator, seed))

"""
    state(generator::Generator)

A copy of the generator's state, as a tensor of bytes.
"""
state(generator::Generator) = adopt(asked(C.tx_generator_state, Handle, generator))

"""
    set_state!(generator::Generator, state)

Restores a state from [`state`](@ref).
"""
function set_state!(generator::Generator, state::TensorLike)
    check(C.tx_generator_set_state(generator, as_tensor(state)))
    return generator
end
