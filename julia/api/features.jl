"One feature of `datasets`, of the Python class `Kind`. Its properties are those of that object."
struct Feature{Kind}
    py::Py
    Feature{Kind}(py::Py) where {Kind} = new{Kind}(py)
end

"""
    ClassLabel(; names)

The feature of a column of class ids, which count from 0; -1 is unlabelled. It has `.names`,
`.num_classes`, `.int2str(ids)` and `.str2int(names)`.

```jldoctest
julia> ClassLabel(names = ["cat", "dog"]).int2str([1, -1])
2-element Vector{Union{Missing, String}}:
 "dog"
 missing
```
"""
const ClassLabel = Feature{:ClassLabel}

"""
    Value(dtype)

The feature of a column of scalars. `dtype` is Arrow's name, or a Julia type. `Features` and
`ds.cast_column` take such a type too, or one of arrays, as in `Vector{Float32}`.

```jldoctest
julia> HuggingFaceDatasets.Value("int64").dtype
"int64"
```
"""
const Value = Feature{:Value}

function Feature{Kind}(args...; kwargs...) where {Kind}
    return with_arguments(() -> Feature{Kind}(call(pygetattr(hfbridge(), string(Kind)), args, kwargs)))
end

Value(T::Type) = with_arguments(() -> Value(python_feature(T)))

const DTYPES = Dict{Type,String}(String => "string", Date => "date32", DateTime => "timestamp[ms]", Time => "time64[ns]",
    (T => name for (name, T) in NUMBERS if T <: Storable)...)

python_feature(feature) = to_python(feature)

function python_feature(T::Type)
    S = nonmissingtype(T)
    scalar, axes = S <: Array && isconcretetype(S) ? (nonmissingtype(eltype(S)), ndims(S)) : (S, 0)
    haskey(DTYPES, scalar) || throw(ArgumentError("no feature holds $T; use a type of numbers, strings or dates, or a ClassLabel"))
    return bridge().feature_of_type(DTYPES[scalar], axes)
end

"""
    Features(name => feature, ...)

The schema of a dataset, as `ds.features` gives it: an ordered dictionary of features. A change to
it does not change the dataset; pass it to `ds.cast`.
"""
struct Features <: AbstractDict{String,Any}
    py::Py
    entries::Vector{Pair{String,Any}}
end

function Features(py::Py)
    return with_python() do
        Features(py, Pair{String,Any}[name => to_julia(py[name], nothing) for name in as_strings(py)])
    end::Features
end

function Features(named::Union{AbstractDict,NamedTuple,AbstractVector{<:Pair}})
    pairs_of = named isa NamedTuple ? pairs(named) : named
    return with_arguments(() -> Features(hfbridge().Features(python_dict(python_feature, pairs_of))))::Features
end

Features(named::Pair...; kwargs...) = Features(Pair[named..., kwargs...])

const Schema = Union{Feature,Features}

PythonCall.Py(x::Schema) = alive(getfield(x, :py))
entries(x::Features) = getfield(x, :entries)

Base.show(io::IO, x::Schema) = print(io, python_repr(Py(x)))
Base.show(io::IO, ::MIME"text/plain", x::Features) = show(io, x)

Base.:(==)(a::Feature, b::Feature) = with_python(() -> pyeq(Bool, Py(a), Py(b)))::Bool
Base.hash(::Feature{Kind}, seed::UInt) where {Kind} = hash(Kind, seed)

Base.copy(x::Features) = Features(with_python(() -> Py(x).copy()))

# A copy of the `Py` would not own its object.
Base.deepcopy_internal(x::Schema, seen::IdDict) = get!(() -> with_python(() -> typeof(x)(pyimport("copy").deepcopy(Py(x)))), seen, x)

# `Features` and the dictionaries of splits are ordered, and mirror a Python dict.
const Ordered = Union{Features,Splits}

index_of(x::Ordered, name) = findfirst(entry -> first(entry) == (name isa Symbol ? string(name) : name), entries(x))

Base.length(x::Ordered) = length(entries(x))
Base.iterate(x::Ordered, state::Int = 1) = iterate(entries(x), state)
Base.keys(x::Ordered) = map(first, entries(x))
Base.values(x::Splits) = splits_of(x)
Base.pairs(x::Splits) = copy(entries(x))
Base.haskey(x::Ordered, name) = index_of(x, name) !== nothing
Base.get(x::Ordered, name, default) = (i = index_of(x, name); i === nothing ? default : last(entries(x)[i]))

function put_entry!(x::Ordered, name::String, value)
    i = index_of(x, name)
    i === nothing ? push!(entries(x), name => value) : (entries(x)[i] = name => value)
    return x
end

function Base.setindex!(x::Features, feature, name::Union{AbstractString,Symbol})
    with_python() do
        py = Py(x)[string(name)] = python_feature(feature)
        Py(x).__init__()  # `datasets` notes here which columns need decoding
        put_entry!(x, string(name), to_julia(py, nothing))
    end
    return x
end

function Base.delete!(x::Ordered, name)
    i = index_of(x, name)
    i === nothing || with_python(() -> pydelitem(x isa Splits ? core(x) : Py(x), first(popat!(entries(x), i))))
    return x
end

"""
    features(ds) -> Features

The same as `ds.features`. A stream that declares none gives `nothing`.
"""
features(x::SplitBase) = x.features
