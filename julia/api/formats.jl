# Formats, transforms and shapes, for one dataset or stream and for a dictionary of them.

"Each split with its value: the one value, or its entry in a dictionary of them."
per_split(x::Wrapper, value) = [split => value for split in splits_of(x)]
per_split(x::Splits, values::AbstractDict) = [x[name] => value for (name, value) in values]

"""
    set_format!(ds, format; kwargs...)

Read `ds` as `"julia"`, which is the default, as a `NamedTuple`, as raw Python rows (`nothing`), or
in any format of `datasets`, which gives `Py` too. It replaces the transform. Splits also take a
dictionary with a format for each. Keywords such as `columns` go to `datasets`.
"""
function set_format!(x::Wrapper, format = "julia"; kwargs...)
    for (split, name) in per_split(x, format)
        transform = name === NamedTuple ? Named(symbols(get(kwargs, :columns, nothing))) :
                    string(name) == "julia" ? py2jl : identity
        try
            with_arguments(() -> call(core(split).set_format, (transform === identity ? name : "numpy",), kwargs))
        catch e
            e isa ArgumentError && startswith(e.msg, "Format type should be") || rethrow()
            throw(ArgumentError("there is no format $(repr(name)). Julia's are \"julia\" and NamedTuple; `nothing`, " *
                                "\"numpy\", \"pandas\" and the other formats of `datasets` give Python objects"))
        end
        handle(invalidate(split)).transform = transform
    end
    return x
end

symbols(names) = Symbol[Symbol(name) for name in names]
symbols(name::Union{AbstractString,Symbol}) = [Symbol(name)]
symbols(::Nothing) = Symbol[]

"""
    with_format(ds, format; kwargs...)

A copy of `ds` with [`set_format!`](@ref) applied. It shares the data. A `NamedTuple` has its entries in
the order of `columns`, or else in that of the dataset.

```jldoctest
julia> with_format(Dataset((; x = [3, 1], y = [0.5, 1.5])), NamedTuple; columns = [:y, :x])[1]
(y = 0.5, x = 3)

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
    with_padding(ds, values; side = "right", max_length, length, keep = "first", multiple_of = 1, lengths = false, mask = false)

Pad list or audio columns to the longest row of each batch. `values` gives each column's pad value,
as pairs, a `Dict` or a `NamedTuple`. Rows over `max_length` `keep` their `"first"` or their `"last"`
items. `length`, in its place, also makes every batch that wide. `lengths` and `mask` add the entries
`<column>_length` and `<column>_mask`.

```jldoctest
julia> with_padding(Dataset((; ids = [[5], [6, 7]])), "ids" => 0)[:]["ids"]
2×2 Matrix{Int64}:
 5  6
 0  7
```
"""
function with_padding(x::Wrapper, values::Union{AbstractDict,NamedTuple}; kwargs...)
    return reshaped(x, "with_padding", (values,), kwargs)
end

with_padding(x::Wrapper, values::Pair...; kwargs...) = with_padding(x, Dict{Any,Any}(values); kwargs...)

"""
    with_images(ds, column; mode, size, short_side, crop = false, resample = "bilinear", draft = false, max_pixels, store = true)

Convert a column's images to a Pillow `mode`, and resize them to `size = (height, width)`, so that
a batch is `([C,] width, height, N)`. With `crop` the aspect ratio is kept and the centre is cut
out. `short_side` shrinks larger images instead, and `draft` lets large JPEGs decode at a reduced
scale on the way. `store = false` decodes on every read.
"""
with_images(x::Wrapper, column::Union{AbstractString,Symbol}; kwargs...) = reshaped(x, "with_images", (column,), kwargs)

"""
    with_matrix(ds, name, columns; standardize = false, fill = nothing, dtype = Float32, one_hot = false)

Read columns of numbers as one entry `name`, of size `(D, N)`, in their place.
`standardize = true` subtracts this dataset's means and divides by its deviations; for splits, those
of `"train"`. It also takes what [`matrix_statistics`](@ref) gives. A null is `fill`, or `NaN`; a
`Dict` or a `NamedTuple` gives each column its own. An integer `dtype` keeps ids exact. `one_hot` names
the `ClassLabel` columns that become a row for each class, or is `true` for all of them.

```jldoctest
julia> HuggingFaceDatasets.with_matrix(Dataset((; a = [1, 2], b = [3, missing])), :x, [:a, :b]; fill = 0)[:]["x"]
2×2 Matrix{Float32}:
 1.0  2.0
 3.0  0.0
```
"""
function with_matrix(x::Wrapper, name::Union{AbstractString,Symbol}, columns; standardize = false, fill = nothing, dtype = Float32, kwargs...)
    return with_callbacks(() -> reshaped(x, "with_matrix", (name,), pairs((; columns, standardize, fill, dtype = lowercase(string(dtype)), kwargs...))), x)
end

"""
    matrix_statistics(ds, name) -> (; mean, std)

What a matrix is standardized with. Pass it as `standardize` for a test split.
"""
function matrix_statistics(x::Wrapper, name::Union{AbstractString,Symbol})
    return with_arguments(() -> to_julia(core(x).matrix_statistics(string(name)), nothing))
end

"""
    with_windows(ds, offsets; within, edges = "repeat")

Let each row hold the cells of the rows at some `offsets` from it, given for each column or matrix as
pairs, a `Dict` or a `NamedTuple`. A batch is `(..., offsets, N)`. No window crosses a value of the
column `within`. Past the ends of its series a window repeats them, and `<column>_mask` is true for
its real cells. `edges = "drop"` leaves out such rows instead.

```jldoctest
julia> HuggingFaceDatasets.with_windows(Dataset((; x = [5, 6, 7])), :x => -1:0; edges = :drop)[:]["x"]
2×2 Matrix{Int64}:
 5  6
 6  7
```
"""
function with_windows(x::Wrapper, offsets::Union{AbstractDict,NamedTuple}; kwargs...)
    lists = Dict{Any,Any}(name => each isa AbstractVector ? collect(each) : each for (name, each) in pairs(offsets))
    return reshaped(x, "with_windows", (lists,), kwargs)
end

with_windows(x::Wrapper, offsets::Pair...; kwargs...) = with_windows(x, Dict{Any,Any}(offsets); kwargs...)

"""
    pack(ds, values; length = 1024, strategy = "concat", eos = nothing, overlong = "split")

Put lists of tokens into rows of one `length`. `values` gives each column's pad value, as for
[`with_padding`](@ref). `"concat"` runs documents on from one row to the next, and `"best_fit"` cuts
only those that are longer than a row. The result has these columns and `position_ids`, which count
from 0 in each document of a row.

`eos` is appended to every document: one id for the tokens and `labels`, or a `Dict` with an item for
each column. A document that is then longer than a row is `"split"`, or else `overlong` says to
`"truncate"` or `"drop"` it.

```jldoctest
julia> HuggingFaceDatasets.pack(Dataset((; ids = [[5, 6], [7]])), "ids" => 0; length = 4)[1]["ids"]
4-element Vector{Int64}:
 5
 6
 7
 0
```
"""
pack(x::Wrapper, values::Union{AbstractDict,NamedTuple}; kwargs...) = reshaped(x, "pack", (values,), kwargs)
pack(x::Wrapper, values::Pair...; kwargs...) = reshaped(x, "pack", (with_python(() -> python_dict(to_python, values)),), kwargs)

function reshaped(x::Wrapper, method::String, args::Tuple, kwargs)
    return with_arguments(() -> derive(call(pygetattr(core(x), method), args, kwargs), x))::typeof(x)
end
