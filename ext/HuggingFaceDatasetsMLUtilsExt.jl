module HuggingFaceDatasetsMLUtilsExt

using HuggingFaceDatasets: HuggingFaceDatasets, Dataset, Loader, after_collating, applied, observation, with_format
using MLUtils: MLUtils, AbstractDataContainer, MappedData, ObsView, getobs, numobs

"What MLUtils makes of a dataset is some of its rows, with a function of each batch."
function HuggingFaceDatasets.Loader(data::Union{AbstractDataContainer,Tuple,NamedTuple}; transform = identity, collate = nothing, kwargs...)
    ds, f = taken_apart(data)
    f === identity && return Loader(ds; transform, collate, kwargs...)
    for name in (:weights, :balance, :group_by_length, :bucket_by)
        get(kwargs, name, nothing) isa Union{Symbol,AbstractString} && is_by_number(f) && throw(ArgumentError(
            "$name names a column, and a $(nameof(typeof(data))) has none; pass one dataset, as `vcat` makes of several"))
    end
    collate === nothing && return Loader(ds; transform = transform === identity ? f : transform ∘ f, kwargs...)
    collating = after_collating(collate === true ? MLUtils.batch : collate, transform)
    return Loader(ds; transform = ThenCollating(f, collating), kwargs...)
end

"As in `DataLoader`, rows are collated after the functions of `mapobs`."
struct ThenCollating{F,C}
    f::F
    collating::C
end

HuggingFaceDatasets.applied(then::ThenCollating, batch, count::Int) = applied(then.collating, then.f(batch), count)

# A part that `splitobs` or `kfolds` gives stands for the dataset of its rows.
const Part = ObsView{Dataset}

HuggingFaceDatasets.Dataset(part::Part; kwargs...) = Dataset(view(part.data, part.indices); kwargs...)
HuggingFaceDatasets.with_jltransform(f::Base.Callable, part::Part) = HuggingFaceDatasets.with_jltransform(Dataset(part), f)

for f in (:with_format, :with_jltransform, :with_padding, :with_images, :with_image_transforms, :with_matrix, :pack,
    :with_audio_transforms, :with_windows, :matrix_statistics, :features, :class_names, :class_counts, :int2str, :str2int)
    @eval HuggingFaceDatasets.$f(part::Part, args...; kwargs...) = HuggingFaceDatasets.$f(Dataset(part), args...; kwargs...)
end

taken_apart(ds::Dataset) = ds, identity

function taken_apart(part::ObsView)
    ds, f = taken_apart(part.data)
    return view(ds, part.indices), f
end

function taken_apart(mapped::MappedData{batched}) where {batched}
    ds, f = taken_apart(mapped.data)
    return ds, (batched === :never ? EachRow(mapped.f) : mapped.f) ∘ f
end

# Anything else, such as the data and the classes that `oversample` gives, is read by row number.
taken_apart(data) = with_format(Dataset((; row = 1:numobs(data))), NamedTuple), Rows(data)

struct Rows{D}
    data::D
end

(rows::Rows)(batch) = getobs(rows.data, batch.row)

is_by_number(f) = f isa Rows || f isa ComposedFunction && is_by_number(f.inner)

struct EachRow{F}
    f::F
end

(each::EachRow)(batch) = (count = numobs(batch); [each.f(observation(batch, i, count)) for i in 1:count])

end
