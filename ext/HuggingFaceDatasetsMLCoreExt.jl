module HuggingFaceDatasetsMLCoreExt

using HuggingFaceDatasets: Column, Dataset, stacked
import MLCore

# Without these, MLCore would read a `Dataset` as the table that it also is.
MLCore.numobs(ds::Dataset) = length(ds)
MLCore.getobs(ds::Dataset, rows) = ds[rows]
MLCore.getobs(ds::Dataset) = ds[:]

# Several cells come as in a batch, so that a model can take them. `splitobs` makes such views.
const ColumnView = SubArray{<:Any,1,<:Column}

MLCore.getobs(column::Column) = stacked(column, :)
MLCore.getobs(column::Column, row::Integer) = column[row]
MLCore.getobs(column::Column, rows::AbstractVector{<:Integer}) = stacked(column, rows)
MLCore.getobs(part::ColumnView) = stacked(parent(part), only(parentindices(part)))
MLCore.getobs(part::ColumnView, row::Integer) = part[row]
MLCore.getobs(part::ColumnView, rows::AbstractVector{<:Integer}) = MLCore.getobs(view(part, rows))

end
