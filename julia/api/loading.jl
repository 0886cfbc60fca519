# The functions that make datasets. They take the arguments of their namesakes in `datasets`.

function make(@nospecialize(find), @nospecialize(args), @nospecialize(kwargs))
    return with_arguments() do
        f = find(hfbridge())
        pass_on_settings()
        made = call(f, args, kwargs)
        pyisinstance(made, pybuiltins.list) ? [adopt_as_julia(each) for each in made] : adopt_as_julia(made)
    end
end

"""
    load_dataset(path, [name]; split, streaming, kwargs...)

Load a dataset from the Hub, a folder, or files of a format such as `"csv"`, in the `"julia"`
format. It gives a [`DatasetDict`](@ref), or with `split` a [`Dataset`](@ref); with
`streaming = true`, their iterable kinds.
"""
load_dataset(args...; kwargs...) = make(core -> core.load_dataset, args, kwargs)

"""
    use_cache(folder, max_bytes = nothing)

Keep fetched bytes and decoded media in `folder`, for later epochs and later runs, in either
language. Call it before loading. `nothing` turns the cache off. By default it may grow to half of
the room that its disk has for it.
"""
function use_cache(folder::Union{AbstractString,Nothing}, limit = nothing; max_bytes = limit)
    with_arguments() do
        core = hfbridge()
        pass_on_settings()
        call(core.use_cache, (folder, max_bytes), (;))
    end
    return nothing
end

"""
    load_from_disk(path; kwargs...)

Load what `ds.save_to_disk(path)` wrote.
"""
load_from_disk(args...; kwargs...) = make(core -> core.load_from_disk, args, kwargs)

"""
    from_csv(path_or_paths; kwargs...) -> Dataset

Read CSV files. `Dataset.from_csv` is the same.
"""
from_csv(args...; kwargs...) = make(core -> core.Dataset.from_csv, args, kwargs)

"""
    from_json(path_or_paths; kwargs...) -> Dataset

Read JSON or JSON Lines files. `Dataset.from_json` is the same.
"""
from_json(args...; kwargs...) = make(core -> core.Dataset.from_json, args, kwargs)

"""
    from_parquet(path_or_paths; kwargs...) -> Dataset

Read Parquet files. `Dataset.from_parquet` is the same.
"""
from_parquet(args...; kwargs...) = make(core -> core.Dataset.from_parquet, args, kwargs)

function from_dict(columns; kwargs...)
    ispy(columns) && return make(core -> core.Dataset.from_dict, (columns,), kwargs)::Dataset
    named = named_columns(columns)
    stored = with_arguments(() -> stored_columns(named))
    return make(_ -> bridge().dataset_of, (stored,), kwargs)::Dataset
end

# `Dataset.from_csv` and the like. A type's own fields must stay reachable. Any such method
# invalidates compiled code that reads fields of types, and Julia has no other way to this syntax.
# The REPL extension compiles again what an interactive user would otherwise wait for.
@inline function Base.getproperty(T::Union{Type{Dataset},Type{IterableDataset},Type{DatasetDict}}, name::Symbol)
    return hasfield(DataType, name) ? getfield(T, name) : Base.inferencebarrier(constructor)(T, name)
end

function constructor(T::Type, name::Symbol)
    known = T === Dataset ? (; from_dict, from_list, from_generator, from_csv, from_json, from_parquet, load_from_disk) :
            T === DatasetDict ? (; load_from_disk = load_splits) : (; from_generator = stream_from_generator)
    haskey(known, name) || throw(ArgumentError("$(class_name(T)) has no $name; it has $(join(keys(known), ", ", " and "))"))
    return known[name]
end

load_splits(args...; kwargs...) = make(core -> core.DatasetDict.load_from_disk, args, kwargs)

"""
    concatenate_datasets(parts...; kwargs...)

Join datasets, given one by one or as a vector. The result reads as the first one does. `vcat` is the same.

```jldoctest
julia> concatenate_datasets(Dataset((; x = [1, 2])), Dataset((; x = [3])))[end]
Dict{String, Int64} with 1 entry:
  "x" => 3
```
"""
concatenate_datasets(parts::Union{AbstractVector,Tuple}; kwargs...) = combine("concatenate_datasets", parts, kwargs)
concatenate_datasets(parts::SplitBase...; kwargs...) = concatenate_datasets(parts; kwargs...)
Base.vcat(part::SplitBase, parts::SplitBase...) = concatenate_datasets(part, parts...)

"""
    interleave_datasets(parts...; kwargs...)

Take rows from datasets in turn, given one by one or as a vector. The result reads as the first one does.
"""
interleave_datasets(parts::Union{AbstractVector,Tuple}; kwargs...) = combine("interleave_datasets", parts, kwargs)
interleave_datasets(parts::SplitBase...; kwargs...) = interleave_datasets(parts; kwargs...)

"""
    mix(sources; weights, seed = 0, column = "source") -> IterableDataset

An endless stream of datasets or streams, which are given by name: as pairs, a dictionary or a
named tuple. `weights` are their shares of the rows, by the same names. Each source cycles by
itself, in a new order each time. The rows are those of Python's `hfbridge.mix`, and the result
reads as the first source does.

```jldoctest
julia> using HuggingFaceDatasets: mix

julia> web, code = Dataset((; x = 1:100)), Dataset((; x = [-1, -2]));

julia> first(Loader(mix((; web, code); weights = (web = 3, code = 1)); batchsize = 4))["source"]
4-element Vector{String}:
 "web"
 "code"
 "web"
 "web"
```
"""
function mix(sources; weights = nothing, kwargs...)
    named = by_name(sources)
    !isempty(named) && all(pair -> pair isa Pair && last(pair) isa SplitBase, named) ||
        throw(ArgumentError("mix takes datasets or streams by name, as in mix((; web, code))"))
    return with_callbacks(last.(named)...) do
        parts = python_dict(core, named)
        shares = weights === nothing ? nothing : python_dict(to_python, by_name(weights))
        derive(with_arguments(() -> call(hfbridge().mix, (parts, shares), kwargs)), last(first(named)))
    end
end

mix(sources::Pair...; kwargs...) = mix(collect(sources); kwargs...)

by_name(x::Union{AbstractDict,NamedTuple}) = collect(pairs(x))
by_name(x::Union{AbstractVector{<:Pair},Tuple{Vararg{Pair}}}) = collect(x)
by_name(x) = throw(ArgumentError("mix takes its sources and weights by name, not as a $(typeof(x))"))

function combine(verb::String, parts, kwargs)
    !isempty(parts) && all(part -> part isa SplitBase, parts) ||
        throw(ArgumentError("$verb takes one or more datasets or streams"))
    return with_callbacks(parts...) do
        declared = Py[bridge().declared(core(part)) for part in parts]
        derive(with_arguments(() -> call(pygetattr(hfbridge(), verb), (declared,), kwargs)), first(parts))
    end
end
