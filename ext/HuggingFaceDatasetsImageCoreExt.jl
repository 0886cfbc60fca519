module HuggingFaceDatasetsImageCoreExt

using ImageCore: ImageCore, Colorant, Gray, GrayA, RGB, RGBA, colorview, normedview

"A view of raw numbers as colours, with the axes as they are."
function colours(pixels::AbstractArray{T}, has_channels::Bool) where {T}
    T <: Union{Bool,UInt8,UInt16,AbstractFloat} || throw(ArgumentError("pixels of type $T have no range of brightness"))
    levels = T <: Unsigned ? normedview(pixels) : T === Bool ? normedview(0xff .* pixels) : pixels
    has_channels || return colorview(Gray, levels)
    channels = size(pixels, 1)
    channels == 1 && return colorview(Gray, dropdims(levels; dims = 1))
    channels in 2:4 || throw(ArgumentError("an image has 1 to 4 channels on its first axis, not $channels"))
    return colorview((GrayA, RGB, RGBA)[channels-1], levels)
end

looks_batched(pixels::AbstractArray) = ndims(pixels) == 4 || ndims(pixels) == 3 && !(size(pixels, 1) in 2:4)

function upright(pixels::AbstractArray{<:Number}; batched::Bool = looks_batched(pixels))
    axes = ndims(pixels) - batched
    axes in 2:3 ||
        throw(ArgumentError("an array of size $(size(pixels)) is no $(batched ? "batch of images" : "image")"))
    return upright(colours(pixels, axes == 3))
end

upright(image::AbstractArray{<:Colorant}; _...) = permutedims(image, (2, 1, 3:ndims(image)...))

# Images of unequal size.
function upright(images::AbstractVector{<:Union{Missing,AbstractArray}}; _...)
    return [ismissing(image) ? missing : upright(image; batched = false) for image in images]
end

end
