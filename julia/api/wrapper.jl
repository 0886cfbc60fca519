# The four wrapper types, and how they relate to those of the Python core.

"The state of one dataset or stream. It sits apart because their properties all go to Python."
mutable struct Handle
    const core::Py  # the `hfbridge` wrapper
    const process::UInt64
    transform::Any
    exposed::Bool   # the user holds the `datasets` object, and may change it at any time
    @atomic stale::Bool
    @atomic plan::Union{Nothing,Plan}
end

Handle(core::Py, @nospecialize(transform)) = Handle(core, PROCESS[], transform, false, true, nothing)

"""
    Dataset(columns; jltransform)

A dataset with random access, from a `NamedTuple` or `Dict` of columns, a Tables.jl table, any
iterator over rows, a finite stream, or a `datasets.Dataset`. A column is a vector of scalars, a vector of arrays, or one array whose last
axis is the rows. A `datasets.Dataset` keeps the format that it has.

```jldoctest
julia> ds = Dataset((; x = UInt8[1 2 3; 4 5 6], label = [0, 1, 0]));

julia> ds[2]["x"]
2-element Vector{UInt8}:
 0x02
 0x05

julia> ds[[3, 2]]["label"]
2-element Vector{Int64}:
 0
 1
```
"""
struct Dataset
    handle::Handle
    length::Int
    Dataset(handle::Handle, length::Int) = new(handle, length)
end

"""
    IterableDataset(rows; features, jltransform)

A dataset that is read in order, as it arrives: what `load_dataset(...; streaming = true)` gives.
`rows` is any iterator over named tuples, dictionaries or structs, or a function that makes one for
each pass. Without `features`, the first 32 rows fix the types.

```jldoctest
julia> stream = IterableDataset((; x) for x in Iterators.countfrom(3));

julia> first(stream)
Dict{String, Int64} with 1 entry:
  "x" => 3
```
"""
struct IterableDataset
    handle::Handle
    IterableDataset(handle::Handle) = new(handle)
end

const SplitBase = Union{Dataset,IterableDataset}

struct Splits{T<:SplitBase} <: AbstractDict{String,T}
    core::Py
    entries::Vector{Pair{String,T}}
    Splits{T}(core::Py, entries::Vector{Pair{String,T}}) where {T} = new{T}(core, entries)
end

"""
    DatasetDict(splits)
    DatasetDict(name => dataset, ...)

An ordered dictionary of datasets. Formats, transforms, `map` and `filter` act on every split.

```jldoctest
julia> splits = DatasetDict("train" => Dataset((; x = 1:3)), "test" => Dataset((; x = 4:5)));

julia> length(filter(row -> isodd(row["x"]), splits)["train"])
2
```
"""
const DatasetDict = Splits{Dataset}

"An ordered dictionary of streams. It is to [`IterableDataset`](@ref) as [`DatasetDict`](@ref) is to `Dataset`."
const IterableDatasetDict = Splits{IterableDataset}

const Wrapper = Union{SplitBase,Splits}

calls_back(::Union{IterableDataset,IterableDatasetDict}) = true  # through a lazy `map` or `filter`

handle(x::SplitBase) = (state = getfield(x, :handle); alive(state.core, state.process); state)
entries(x::Splits) = getfield(x, :entries)
core(x::SplitBase) = handle(x).core
core(x::Splits) = (foreach(handle, splits_of(x)); alive(getfield(x, :core)))

splits_of(x::SplitBase) = [x]
splits_of(x::Splits) = map(last, entries(x))

class_name(::Type{T}) where {T<:SplitBase} = string(nameof(T))
class_name(::Type{Splits{T}}) where {T} = class_name(T) * "Dict"

"Wrap an `hfbridge` wrapper. `transform_of` gives each split's transform from its name."
function adopt(core::Py, @nospecialize(transform_of), split::Union{Nothing,String} = nothing)
    name = class_name(core)
    haskey(PROPERTIES, name) || note_properties(name, core)
    name == "Dataset" && return Dataset(Handle(core, transform_of(split)), pylen(core))
    name == "IterableDataset" && return IterableDataset(Handle(core, transform_of(split)))
    T = name == "DatasetDict" ? Dataset : IterableDataset
    splits = Pair{String,T}[key => adopt(core[key], transform_of, key) for key in as_strings(core)]
    return Splits{T}(core, splits)
end

"Wrap a new `hfbridge` wrapper in the \"julia\" format."
function adopt_as_julia(core::Py)
    core.set_format("numpy")
    return adopt(core, Returns(py2jl))
end

"Wrap a `datasets` object as it is. The caller still holds it."
function adopt_as_is(::Type{T}, x::Py, @nospecialize(transform)) where {T<:Wrapper}
    any(home -> is_a(x, home, class_name(T)), ("datasets", "hfbridge")) ||
        throw(ArgumentError("expected a datasets.$(class_name(T)), not a Python $(class_name(x))"))
    return expose(adopt(bridge().wrap_as_is(x), Returns(something(transform, identity))))
end

"Wrap what a verb of `parent` gave, with the parent's transforms."
derive(core::Py, parent::SplitBase) = adopt(core, Returns(handle(parent).transform))
derive(core::Py, parent::Splits) = adopt(core, name -> haskey(parent, name) ? handle(parent[name]).transform : py2jl)

function expose(x::Wrapper)
    foreach(split -> handle(split).exposed = true, splits_of(x))
    return x
end

"Make the next read ask Python how to read."
function invalidate(x::Wrapper)
    foreach(split -> (@atomic handle(split).stale = true), splits_of(x))
    return x
end

"The `datasets` object, for a caller who may change it."
wrapped(x::Wrapper) = with_python(() -> (bridge().allow_streams(); core(expose(x)).hf))::Py

Base.copy(x::Wrapper) = with_python(() -> derive(core(x).__copy__(), x))::typeof(x)

function Base.deepcopy_internal(x::Wrapper, seen::IdDict)
    return get!(seen, x) do
        result = copy(x)
        for state in map(handle, splits_of(result))
            state.transform = Base.deepcopy_internal(state.transform, seen)
        end
        result
    end
end

python_repr(x::Py) = with_python(() -> pyrepr(String, x))::String

Base.show(io::IO, x::Wrapper) = print(io, python_repr(core(x)))

Base.showable(::MIME"text/html", x::Splits) = !isempty(x)

function Base.show(io::IO, ::MIME"text/html", x::Wrapper)
    print(io, with_python(() -> as_string(bridge().to_html(core(x), 1))))
end
