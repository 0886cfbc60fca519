# The operations of recipes.

"It is kept as its arguments, so that it can be a constant, or go to a worker."
abstract type Operation end

# Two types, as serialized recipes name the first.
for (T, home) in (:ImageOperation => :vision, :AudioOperation => :audio)
    @eval struct $T <: Operation
        name::Symbol
        args::Tuple
        kwargs::NamedTuple
    end
    @eval to_python(op::$T) = call(pygetattr(bridge().$home, string(op.name)), op.args, pairs(op.kwargs))
end

function operation(T::Type{<:Operation}, name::Symbol, args::Tuple, kwargs)
    op = T(name, args, NamedTuple(kwargs))
    ccall(:jl_generating_output, Cint, ()) == 1 || with_arguments(() -> to_python(op))  # to check them
    return op
end

function Base.show(io::IO, op::Operation)
    print(io, op.name, "(", join([map(repr, op.args)..., ("$k = $(repr(v))" for (k, v) in pairs(op.kwargs))...], ", "), ")")
end
