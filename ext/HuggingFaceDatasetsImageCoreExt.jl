module HuggingFaceDatasetsImageCoreExt

using ImageCore: ImageCore, Colorant, Gray, GrayA, N0f8, N0f16, RGB, RGBA, TransparentColor
using ImageCore: channelview, color_type, colorview, normedview, rawview
using HuggingFaceDatasets: jl2numpy
using PythonCall: pyimport

"A view of raw numbers as colours, with the axes as they are."
function colours(pixels::AbstractArray{T}, has_channels::Bool) where {T}
    T <: Union{Bool,UInt8,UInt16,AbstractFloat} || throw(ArgumentError("pixels of type $T have no range of brightness"))
    levels = T <: Unsigned ? normedview(T === UInt8 ? N0f8 : N0f16, pixels) : T === Bool ? normedview(0xff .* pixels) : pixels
    has_channels || return colorview(Gray, levels)
    channels = size(pixels, 1)
    channels == 1 && return colorview(Gray, dropdims(levels; dims = 1))
    channels in 2:4 || throw(ArgumentError("an image has 1 to 4 channels on its first axis, not $channels"))
    return colorview((GrayA, RGB, RGBA)[channels-1], levels)
end

"Whether the channels are the third axis, as image transforms give them."
function looks_planar(pixels::AbstractArray, batched)
    ndims(pixels) > 3 && return ndims(pixels) == 5 || size(pixels, 1) > 4 && size(pixels, 3) <= 4
    ndims(pixels) == 3 && batched !== true && !(size(pixels, 1) in 2:4) || return false
    return size(pixels, 3) == 3 || batched === false && size(pixels, 1) > 4 && size(pixels, 3) <= 4
end

looks_batched(pixels::AbstractArray) = ndims(pixels) == 4 || ndims(pixels) == 3 && !(size(pixels, 1) in 2:4)

function upright(pixels::AbstractArray{<:Number}; batched::Union{Nothing,Bool} = nothing, mean = nothing, std = nothing,
    planar::Bool = mean !== nothing || std !== nothing || looks_planar(pixels, batched))
    axes = planar ? min(ndims(pixels), 3) : ndims(pixels) - something(batched, looks_batched(pixels))
    axes in (planar ? (3:3) : 2:3) ||
        throw(ArgumentError("an array of size $(size(pixels)) is no $(batched === true ? "batch of images" : "image")"))
    planar && (pixels = unnormalized(permutedims(pixels, (3, 1, 2, 4:ndims(pixels)...)), mean, std))
    return upright(colours(pixels, axes == 3))
end

unnormalized(pixels::AbstractArray, _, _) = pixels

function unnormalized(pixels::AbstractArray{T}, mean, std) where {T<:AbstractFloat}
    if mean === nothing && std === nothing
        low, high = extrema(pixels; init = (zero(T), one(T)))
        return (pixels .- low) ./ (high - low)
    end
    return clamp.(pixels .* T[something(std, 1)...] .+ T[something(mean, 0)...], zero(T), one(T))
end

upright(image::AbstractArray{<:Colorant}; _...) = permutedims(image, (2, 1, 3:ndims(image)...))

"""
A column with each upright matrix of colours as what `upright` undoes: a PIL image, or else numbers
where no file holds its levels. Call it inside `with_python`.
"""
function without_colours(column::AbstractArray)
    column isa AbstractArray{<:Colorant,3} && return map(stored, eachslice(column; dims = 3))
    holds_images = column isa AbstractVector && !isbitstype(eltype(column)) && any(x -> x isa AbstractMatrix{<:Colorant}, column)
    return holds_images ? Any[cell isa AbstractMatrix{<:Colorant} ? stored(cell) : cell for cell in column] : column
end

function stored(image::AbstractMatrix{C}) where {C<:Colorant}
    is_grey, has_alpha = color_type(C) <: Gray, C <: TransparentColor
    kind = is_grey ? (has_alpha ? GrayA : Gray) : has_alpha ? RGBA : RGB
    levels = channelview(permutedims(kind.(image)))
    pixels = Array(eltype(levels) <: ImageCore.Normed ? rawview(levels) : levels)
    fits_file = eltype(levels) === N0f8 || eltype(levels) === N0f16 && kind === Gray
    return fits_file ? pyimport("PIL.Image").fromarray(jl2numpy(pixels)) : pixels
end

# Images of unequal size.
function upright(images::AbstractVector{<:Union{Missing,AbstractArray}}; kwargs...)
    return [ismissing(image) ? missing : upright(image; kwargs..., batched = false) for image in images]
end

end
