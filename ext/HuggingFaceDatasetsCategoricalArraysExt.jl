module HuggingFaceDatasetsCategoricalArraysExt

using CategoricalArrays: CategoricalArrays, CategoricalValue, CategoricalVector, levels, unwrap
using HuggingFaceDatasets: HuggingFaceDatasets, ClassLabel, ColumnTable, Dataset, Name, class_names, in_julia, isnull

function HuggingFaceDatasets.classes_of(::Type{<:CategoricalValue}, values::AbstractVector)
    values isa CategoricalVector && return [unwrap(level) for level in levels(values)]
    # Loose values, as the rows of `map` give them, may come from several arrays.
    sources = unique(value -> objectid(CategoricalArrays.pool(value)), Iterators.filter(!isnull, values))
    return unique(unwrap(level) for value in sources for level in levels(value))
end

HuggingFaceDatasets.plain_cell(value::CategoricalValue) = unwrap(value)

"""
    categorical(ds, column)
    categorical(ds)

A `ClassLabel` column as a `CategoricalVector` of its names, in which unlabelled rows are `missing`.
Without a column, a table with all of them so, as for `DataFrame(categorical(ds))`.
"""
function CategoricalArrays.categorical(ds::Dataset, column::Name)
    names, ids = class_names(ds, column), collect(in_julia(ds)[column])
    eltype(ids) <: Union{Missing,Integer} || throw(ArgumentError("column $(repr(string(column))) has several labels in a row"))
    cells = [ismissing(id) || id < 0 ? missing : names[id+1] for id in ids]
    return CategoricalVector{any(ismissing, cells) ? Union{Missing,String} : String}(cells; levels = names)
end

function CategoricalArrays.categorical(ds::Dataset)
    features = ds.features
    return ColumnTable(ds) do julia, name
        get(features, name, nothing) isa ClassLabel ? CategoricalArrays.categorical(julia, name) : julia[name]
    end
end

end
