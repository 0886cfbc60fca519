# Formats, transforms and shapes, for one dataset or stream and for a dictionary of them.

"Each split with its value: the one value, or its entry in a dictionary of them."
per_split(x::Wrapper, value) = [split => value for split in splits_of(x)]
per_split(x::Splits, values::AbstractDict) = [x[name] => value for (name, value) in values]

"""
    set_format!(ds, format; kwargs...)

Read `ds` as `"julia"`, as raw Python rows (`nothing`), or in any format of `datasets`, which gives
`Py` too. It replaces the transform. Splits also take a dictionary with a format for each.
Keywords such as `columns` go to `datasets`.
"""
function set_format!(x::Wrapper, format = nothing; kwargs...)
    for (split, name) in per_split(x, format)
        julia = string(name) == "julia"
        with_arguments(() -> call(core(split).set_format, (julia ? "numpy" : name,), kwargs))
        handle(invalidate(split)).transform = julia ? py2jl : identity
    end
    return x
end

"""
    with_format(ds, format; kwargs...)

A copy of `ds` with [`set_format!`](@ref) applied. It shares the data.

```jldoctest
julia> with_format(Dataset((; x = [3, 1])), nothing)[1]
Python: {'x': 3}
```
"""
with_format(x::Wrapper, format = nothing; kwargs...) = set_format!(copy(x), format; kwargs...)

"""
    reset_format!(ds)

Go back to the `"julia"` format, with no other transform.
"""
function reset_format!(x::Wrapper)
    with_python(() -> core(x).reset_format())
    return set_format!(x, "julia")
end

"""
    set_jltransform!(ds, f)
    set_jltransform!(f, ds)

Use `f` in place of [`py2jl`](@ref). It gets each Python batch, and runs on Python's thread. A row
is a batch of one, with the observation taken out of what `f` returns. `nothing` gives the Python
batch itself. Splits also take a dictionary with a function for each.
"""
function set_jltransform!(x::Wrapper, f)
    for (split, each) in per_split(x, f)
        handle(split).transform = something(each, identity)
    end
    return x
end

set_jltransform!(f::Base.Callable, x::Wrapper) = set_jltransform!(x, f)

"""
    with_jltransform(ds, f)
    with_jltransform(f, ds)

A copy of `ds` with [`set_jltransform!`](@ref) applied.

```jldoctest
julia> ds = with_jltransform(Dataset((; x = [3, 1], y = [0, 1]))) do batch
           py2jl(batch["x"]) ./ 2, py2jl(batch["y"])
       end;

julia> ds[1]
(1.5, 0)
```
"""
with_jltransform(x::Wrapper, f) = set_jltransform!(copy(x), f)
with_jltransform(f::Base.Callable, x::Wrapper) = with_jltransform(x, f)

"""
    with_padding(ds, values; side = "right", max_length, multiple_of = 1, lengths = false, mask = false)

Pad list or audio columns to the longest row of each batch. `values` gives each column's pad value,
as pairs, a `Dict` or a `NamedTuple`. Longer rows keep their first `max_length` items. `lengths`
and `mask` add the entries `<column>_length` and `<column>_mask`.

```jldoctest
julia> with_padding(Dataset((; ids = [[5], [6, 7]])), "ids" => 0)[:]["ids"]
2×2 Matrix{Int64}:
 5  6
 0  7
```
"""
function with_padding(x::Wrapper, values::Union{AbstractDict,NamedTuple}; kwargs...)
    return reshaped(x, "with_padding", values, kwargs)
end

with_padding(x::Wrapper, values::Pair...; kwargs...) = with_padding(x, Dict{Any,Any}(values); kwargs...)

"""
    with_images(ds, column; mode, size, short_side, crop = false, resample = "bilinear", draft = false, max_pixels, store = true)

Convert a column's images to a Pillow `mode`, and resize them to `size = (height, width)`, so that
a batch is `([C,] width, height, N)`. With `crop` the aspect ratio is kept and the centre is cut
out. `short_side` shrinks larger images instead, and `draft` lets large JPEGs decode at a reduced
scale on the way. `store = false` decodes on every read.
"""
with_images(x::Wrapper, column::Union{AbstractString,Symbol}; kwargs...) = reshaped(x, "with_images", column, kwargs)

function reshaped(x::Wrapper, method::String, argument, kwargs)
    return with_arguments(() -> derive(call(pygetattr(core(x), method), (argument,), kwargs), x))::typeof(x)
end
