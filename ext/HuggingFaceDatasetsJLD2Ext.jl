module HuggingFaceDatasetsJLD2Ext

using HuggingFaceDatasets: Column, Dataset, Feature, Features, IterableDataset, Loader, Saved, Splits, restored
import JLD2

# Field by field, JLD2 would lose their Python objects.
for Kind in (Column, Dataset, Feature, Features, IterableDataset, Loader, Splits)
    @eval begin
        JLD2.writeas(::Type{T}) where {T<:$Kind} = isconcretetype(T) ? Saved : T
        JLD2.wconvert(::Type{Saved}, x::$Kind) = Saved(x)
        JLD2.rconvert(::Type{<:$Kind}, saved::Saved) = restored(saved)
    end
end

end
