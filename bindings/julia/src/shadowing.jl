# An operator such as `split` or `isnan` hides Base's function in this module. Arguments that the
# operator has no method for go on to Base's, so a new entry in the table breaks no code here.

for operator in LATER_OPERATORS
    name = nameof(operator)
    isdefined(Base, name) && Base.isexported(Base, name) || continue
    @eval $name(args...; options...) = Base.$name(args...; options...)
end
