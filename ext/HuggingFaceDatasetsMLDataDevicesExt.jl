module HuggingFaceDatasetsMLDataDevicesExt

using HuggingFaceDatasets: Loader
using MLDataDevices: AbstractDevice, Adapt, DeviceIterator

# `gpu(loader)` and `device(loader)` come down to this, as a loader is a leaf.
Adapt.adapt_structure(device::AbstractDevice, loader::Loader) = DeviceIterator(device, loader)

end
