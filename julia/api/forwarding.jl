# `x.name` for the wrappers and features: a few Julia versions, and otherwise Python's own.

# Kept on the Julia side, because the REPL completes names on a thread of its own.
const PROPERTIES = Dict{String,Vector{Symbol}}()

function note_properties(class::String, core::Py)
    names = Symbol[Symbol(name) for name in as_strings(pydir(core)) if !startswith(name, '_')]
    PROPERTIES[class] = push!(filter!(name -> name !== :hf && name !== :to_julia, names), :py, :jltransform)
end

Base.propertynames(x::Wrapper, ::Bool = false) = copy(get(PROPERTIES, class_name(typeof(x)), Symbol[]))
Base.propertynames(::Features, ::Bool = false) = [:py]
Base.propertynames(::Feature, ::Bool = false) = [:py]
Base.propertynames(::Value, ::Bool = false) = [:py, :dtype]
Base.propertynames(::ClassLabel, ::Bool = false) = [:py, :names, :num_classes, :int2str, :str2int]

"A method with its object, as `ds.shuffle` gives it."
struct BoundMethod <: Function
    name::Symbol
    call::Any
end

(method::BoundMethod)(args...; kwargs...) = method.call(args, kwargs)

Base.show(io::IO, method::BoundMethod) = print(io, "<method ", method.name, ">")
Base.show(io::IO, ::MIME"text/plain", method::BoundMethod) = show(io, method)

method_of(name::Symbol, f) = BoundMethod(name, (args, kwargs) -> f(args...; kwargs...))

function Base.getproperty(x::Wrapper, name::Symbol)
    name === :py && return wrapped(x)
    name === :jltransform && return jltransform_of(x)
    own = julia_method(x, name)
    return own === nothing ? forward(x, core(x), name) : method_of(name, own)
end

jltransform_of(x::SplitBase) = handle(x).transform
jltransform_of(x::Splits) = Dict{String,Any}(name => jltransform_of(split) for (name, split) in x)

function julia_method(@nospecialize(x::Wrapper), name::Symbol)
    name === :map && return (f = identity; kwargs...) -> map(f, x; kwargs...)
    name === :filter && return (f; kwargs...) -> filter(f, x; kwargs...)
    name === :with_format && return (format = nothing; type = format, kwargs...) -> with_format(x, type; kwargs...)
    name === :set_format && return (format = nothing; type = format, kwargs...) -> set_format!(x, type; kwargs...)
    name === :reset_format && return () -> reset_format!(x)
    name === :with_jltransform && return f -> with_jltransform(x, f)
    name === :iter && x isa SplitBase &&
        return (size = nothing; batch_size = size, kwargs...) -> batches(x, batch_size; kwargs...)
    name === :cast_column && return (args...; kwargs...) -> cast_column(x, args...; kwargs...)
    name === :add_column && x isa Dataset && return (args...; kwargs...) -> add_column(x, args...; kwargs...)
    return nothing
end

function cast_column(x::Wrapper, args...; kwargs...)
    as_feature(value) = value isa Type ? with_python(() -> python_feature(value)) : value
    return forward(x, core(x), :cast_column)(map(as_feature, args)...; map(as_feature, values(kwargs))...)
end

function Base.setproperty!(x::Wrapper, name::Symbol, value)
    name === :jltransform || throw(ArgumentError("only jltransform can be set; set others on .py"))
    set_jltransform!(x, value)
    return value
end

function Base.getproperty(x::Schema, name::Symbol)
    name === :py && return Py(x)
    if x isa ClassLabel && name in (:int2str, :str2int)
        return method_of(name, values -> look_up(name, "label", x.names, values))
    end
    return forward(nothing, Py(x), name)
end

function forward(@nospecialize(parent), target::Py, name::Symbol)
    return with_python() do
        value = pygetattr(target, string(name))
        pytruth(pyimport("inspect").isroutine(value)) || return to_julia(value, nothing)
        BoundMethod(name, function (args, kwargs)
            try
                return with_callbacks(parent, args..., values(kwargs)...) do
                    returned(call(value, args, kwargs), parent)
                end
            finally
                parent === nothing || invalidate(parent)  # the method may have changed the format
            end
        end)
    end
end

function returned(value::Py, @nospecialize(parent))
    parent === nothing && return to_julia(value, nothing)
    is_wrapper(x) = pyisinstance(x, bridge().Wrapper)
    is_wrapper(value) && return derive(value, parent)
    several = pyisinstance(value, pybuiltins.list) && pylen(value) > 0 && is_wrapper(value[0])
    return several ? [derive(each, parent) for each in value] : to_julia(value, nothing)
end
