# Making and changing a dictionary of splits.

function Splits{T}(splits; jltransform = nothing) where {T}
    if ispy(splits)
        result = with_python(() -> adopt_as_is(Splits{T}, Py(splits), nothing))::Splits{T}
    else
        result = with_python(() -> adopt(pygetattr(hfbridge(), class_name(Splits{T}))(), identity))::Splits{T}
        for (name, split) in (splits isa NamedTuple ? pairs(splits) : splits)
            # A transform given here must not reach the caller's own datasets.
            result[name] = jltransform !== nothing && split isa T ? copy(split) : split
        end
    end
    return jltransform === nothing ? result : set_jltransform!(result, jltransform)
end

Splits{T}(splits::Pair...; kwargs...) where {T} = Splits{T}(collect(Pair, splits); kwargs...)

function Base.setindex!(x::Splits{T}, split, name::Union{AbstractString,Symbol}) where {T}
    ispy(split) && (split = T(split))
    split isa T || throw(ArgumentError("split $(repr(string(name))) must be a $(class_name(T)), not a $(typeof(split))"))
    with_python(() -> core(x)[string(name)] = core(split))
    return put_entry!(x, string(name), split)
end

function Base.pop!(x::Splits, name)
    split = x[name]
    delete!(x, name)
    return split
end

Base.merge(x::Splits{T}, others::AbstractDict...) where {T} = merge!(Splits{T}(entries(x)), others...)
