module HuggingFaceDatasetsMLDataDevicesExt

using HuggingFaceDatasets: DeviceLoader, Loader
using MLDataDevices: AbstractDevice, Adapt, CPUDevice

# `gpu(loader)` and `device(loader)` come down to this, as a loader is a leaf.
function Adapt.adapt_structure(device::AbstractDevice, loader::Union{Loader,DeviceLoader})
    return DeviceLoader(loader, device, !(device isa CPUDevice))
end

end
