# Class labels. Ids count from 0, as stored; -1 and `missing` are unlabelled.

const Name = Union{AbstractString,Symbol}

"""
    class_names(ds, column) -> Vector{String}

The names of a `ClassLabel` column. The id `i` has the name at `i + 1`.
"""
function class_names(x::Wrapper, column::Name)
    return with_arguments(() -> as_strings(core(x).class_names(string(column))))::Vector{String}
end

"""
    int2str(ds, column, ids)

The name of an id, or of each id. An unlabelled one gives `missing`.

```jldoctest
julia> ds = Dataset((; pet = ["dog", "cat"])).class_encode_column("pet");

julia> HuggingFaceDatasets.int2str(ds, :pet, ds[1]["pet"])
"dog"
```
"""
int2str(x::Wrapper, column::Name, ids) = look_up(:int2str, string(column), class_names(x, column), ids)

"""
    str2int(ds, column, names)

The id of a name, or of each name. `missing` gives -1.
"""
str2int(x::Wrapper, column::Name, names) = look_up(:str2int, string(column), class_names(x, column), names)

function look_up(direction::Symbol, column::String, classes::Vector, values)
    flat = values isa AbstractArray ? vec(collect(values)) : values
    found = with_arguments() do
        to_julia(call(pygetattr(bridge(), string(direction)), (column, classes, flat), ()), missing)
    end
    return values isa AbstractArray ? reshape_array(found, size(values)) : found
end

"""
    class_counts(ds, column) -> Dict

How often each class occurs, by name. The key `missing` counts the unlabelled rows, if there are
any. Splits give a dictionary of these.
"""
function class_counts(x::SplitBase, column::Name)
    return with_callbacks(x) do
        counts = with_arguments(() -> core(x).class_counts(string(column)))
        Dict(zip(to_julia(pylist(counts), missing), as_ints(counts.values())))
    end
end

class_counts(x::Splits, column::Name) = Dict(name => class_counts(split, column) for (name, split) in x)
