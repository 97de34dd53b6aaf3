# Prints the public names and methods of TensorX, one fact a line. Each line of the input is a fact
# from earlier, and is printed too if a method of today still takes every call that it took.

using LinearAlgebra, SparseArrays, Statistics
import TensorX

const STANDARD = (Base, Base.Broadcast, Core, LinearAlgebra, SparseArrays, Statistics)
const HIDDEN = setdiff(names(TensorX; all=true), names(TensorX))

is_ours(method::Method) = startswith(string(nameof(Base.moduleroot(method.module))), "TensorX")

"A method's parameters as a tuple type, which `eval` reads back."
parameters(method::Method) = Base.rewrap_unionall(
    Tuple{Base.unwrap_unionall(method.sig).parameters[2:end]...}, method.sig)

"Whether it is a constructor that Julia makes from a struct's fields, which are not public."
function is_default_constructor(value, method::Method)
    value isa Type && parentmodule(method) === TensorX || return false
    layout = Base.unwrap_unionall(value)
    layout isa DataType && isstructtype(layout) && parentmodule(layout) === TensorX || return false
    taken = [string(type) for type in Base.unwrap_unionall(method.sig).parameters[2:end]]
    fields = [string(type) for type in fieldtypes(layout)]
    return length(taken) == length(fields) && (all(==("Any"), taken) || taken == fields)
end

"The name and the value of everything that TensorX may have a method for."
function callables()
    found = Dict{Any,String}()
    for home in (TensorX, STANDARD...), name in names(home)
        isdefined(home, name) && !Base.isdeprecated(home, name) || continue
        value = getglobal(home, name)
        value isa Union{Function,Type} && get!(found, value, "$(nameof(home)).$name")
    end
    offered(value) = [m for m in methods(value) if is_ours(m) && !is_default_constructor(value, m)]
    return Dict(name => offered(value) for (value, name) in found)
end

function fact(name::String, method::Method)
    types = repr(parameters(method); context=(:module => Main, :compact => false))
    return "method $name $types; $(join(sort(Base.kwarg_decl(method)), ' '))" |> rstrip
end

"Whether a user could not write the fact's types. A method for such types is not public."
is_internal(fact) = any(found -> Symbol(found[1]) in HIDDEN, eachmatch(r"[{, <:]TensorX\.(\w+)", fact))

function is_covered(old::AbstractString, table)
    name, types, keywords = match(r"^method (\S+) (.*);(.*)$", old)
    wanted = try
        eval(Meta.parse(types))
    catch
        return false  # One of its types is gone.
    end
    return any(get(table, name, ())) do method
        taken = string.(Base.kwarg_decl(method))
        wanted <: parameters(method) && (split(keywords) ⊆ taken || any(endswith("..."), taken))
    end
end

function main()
    table = callables()
    current = Set(fact(name, method) for (name, own) in table for method in own)
    foreach(println, filter(!is_internal, current))
    for name in names(TensorX)
        println("public TensorX.", name)
        Base.isexported(TensorX, name) && println("exported TensorX.", name)
    end
    for old in eachline()
        startswith(old, "method ") && !(old in current) && is_covered(old, table) && println(old)
    end
end

main()
