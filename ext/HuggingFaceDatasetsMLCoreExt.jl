module HuggingFaceDatasetsMLCoreExt

using HuggingFaceDatasets: Column, Dataset
import MLCore

# Without these, MLCore would read a `Dataset` as the table that it also is.
MLCore.numobs(ds::Dataset) = length(ds)
MLCore.getobs(ds::Dataset, rows) = ds[rows]
MLCore.getobs(ds::Dataset) = ds[:]
MLCore.getobs(column::Column) = column[:]

end
