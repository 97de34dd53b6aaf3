# Files of named tensors.

export Safetensors, load_safetensors, save_safetensors
public metadata

"""
    Safetensors(path)

An open safetensors file, index file or folder, as a dictionary from names to tensors. The tensors
are read-only, lie in the mapped file and outlive this object. `t[i, j]` is PyTorch's
`[i - 1, j - 1]`. No other program may truncate the file while they live.
"""
struct Safetensors <: AbstractDict{String,Tensor}
    file::Resource{C.tx_safetensors}
    "Sorted."
    names::Vector{String}
end

function Safetensors(path::AbstractString)
    file = Resource(asked(C.tx_safetensors_open, Ptr{C.tx_safetensors}, path))
    return Safetensors(file, sort!(strings_in(C.tx_safetensors_names, file)))
end

destroy(pointer::Ptr{C.tx_safetensors}) = C.tx_safetensors_release(pointer)
release!(file::Safetensors) = release!(file.file)

strings_in(list, file::Resource) = GC.@preserve file String[
    unsafe_string(text) for text in received_list((out...) -> list(file, out...), Ptr{UInt8}, 0)]

Base.length(file::Safetensors) = length(file.names)
Base.haskey(file::Safetensors, name) = name isa AbstractString && insorted(name, file.names)

Base.get(file::Safetensors, name, default) =
    haskey(file, name) ? adopt(asked(C.tx_safetensors_get, Handle, file.file, name)) : default

Base.iterate(file::Safetensors, i::Int=1) =
    i > length(file) ? nothing : (file.names[i] => file[file.names[i]], i + 1)

"""
    metadata(file::Safetensors)

The file's metadata, as a dictionary of strings.
"""
metadata(file::Safetensors) = Dict{String,String}(
    key => received_text((out...) -> C.tx_safetensors_metadata(file.file, key, out...))
    for key in strings_in(C.tx_safetensors_metadata_keys, file.file))

"""
    load_safetensors(path; device=nothing)

A `Dict` of every tensor in a safetensors file, index file or folder. Without a `device` they are
read-only and nothing is copied, as for [`Safetensors`](@ref). With one they are writable copies.
"""
function load_safetensors(path::AbstractString; device::Maybe{DeviceLike}=nothing)
    file = Safetensors(path)
    try
        device === nothing && return Dict{String,Tensor}(file)
        return Dict{String,Tensor}(
            name => adopt(asked(C.tx_safetensors_copy, Handle, file.file, name, c_device(device)))
            for name in file.names)
    finally
        release!(file)
    end
end

"A C array of strings. `Cstring` refuses one that holds a NUL."
c_strings(items) = Base.cconvert(Ptr{Cstring}, String[String(item) for item in items])

"""
    save_safetensors(path, tensors; metadata=(;), max_shard_bytes=nothing)

Saves a dictionary or a named tuple of tensors or arrays, of any layout. A failure leaves the old
file whole. With `max_shard_bytes`, `path` names the index file, and the shards go beside it.
"""
function save_safetensors(path::AbstractString, tensors::Union{AbstractDict,NamedTuple};
                          metadata::Union{AbstractDict,NamedTuple}=(;),
                          max_shard_bytes::Maybe{Integer}=nothing)
    lists = map(c_strings, (keys(tensors), keys(metadata), values(metadata)))
    GC.@preserve lists begin
        names, notes, texts = map(list -> Base.unsafe_convert(Ptr{Cstring}, list), lists)
        args = (path, names, HandleList(collect(Any, values(tensors))), length(tensors),
                notes, texts, length(metadata))
        check(max_shard_bytes === nothing ? C.tx_save_safetensors(args...) :
              C.tx_save_safetensors_sharded(args..., max_shard_bytes))
    end
end
