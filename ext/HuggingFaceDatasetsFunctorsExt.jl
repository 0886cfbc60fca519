module HuggingFaceDatasetsFunctorsExt

using HuggingFaceDatasets: Column, Dataset, DeviceLoader, Feature, Features, IterableDataset, Loader, Splits
import Functors

# They hold Python objects and addresses, which `fmap` must neither enter nor rebuild.
for T in (Column, Dataset, DeviceLoader, Feature, Features, IterableDataset, Loader, Splits)
    @eval Functors.@leaf $T
end

end
