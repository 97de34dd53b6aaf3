# An operator such as `split` or `isnan` hides Base's function in this module. If the operator has
# no method for some arguments, they go on to Base's. So adding an operator breaks no code here.

for operator in LATER_OPERATORS
    name = nameof(operator)
    isdefined(Base, name) && Base.isexported(Base, name) || continue
    @eval $name(args...; options...) = Base.$name(args...; options...)
end
