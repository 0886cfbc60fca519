# Making and changing a dictionary of splits.

function Splits{T}(splits; jltransform = nothing) where {T}
    if ispy(splits)
        result = with_python(() -> adopt_as_is(Splits{T}, Py(splits), nothing))::Splits{T}
    else
        result = with_python(() -> adopt(pygetattr(hfbridge(), class_name(Splits{T}))(), identity))::Splits{T}
        for (name, split) in (splits isa NamedTuple ? pairs(splits) : splits)
            result[name] = split
        end
    end
    return jltransform === nothing ? result : set_jltransform!(result, jltransform)
end

Splits{T}(splits::Pair...; kwargs...) where {T} = Splits{T}(collect(Pair, splits); kwargs...)

function Base.setindex!(x::Splits{T}, split, name::Union{AbstractString,Symbol}) where {T}
    ispy(split) && (split = T(split))
    split isa T || throw(ArgumentError("split $(repr(string(name))) must be a $(class_name(T)), not a $(typeof(split))"))
    split = copy(split)  # a format that is set on the splits must not reach the caller's own dataset
    with_python(() -> core(x)[string(name)] = core(split))
    return put_entry!(x, string(name), split)
end

"The key of a `KeyError` that also says which splits there are."
struct UnknownSplit
    name::Any
    known::Vector{String}
end

Base.show(io::IO, x::UnknownSplit) = print(io, repr(x.name), " (the splits are ", join(map(repr, x.known), ", "), ")")
Base.:(==)(x::UnknownSplit, name::Union{AbstractString,Symbol}) = x.name == name

function Base.getindex(x::Splits, name)
    return haskey(x, name) ? last(entries(x)[index_of(x, name)]) : throw(KeyError(UnknownSplit(name, keys(x))))
end

function Base.pop!(x::Splits, name)
    split = x[name]
    delete!(x, name)
    return split
end

Base.merge(x::Splits{T}, others::AbstractDict...) where {T} = merge!(Splits{T}(entries(x)), others...)
