# Images as colours. The ImageCore extension does the work.

image_extension() = Base.get_extension(@__MODULE__, :HuggingFaceDatasetsImageCoreExt)

"""
    to_image(pixels; batched, planar, mean, std)

An image cell as an upright `height × width` matrix of colours, or a batch as `height × width × N`.
It needs `using ImageCore`, and finds the layout from the size:

- `(C, W, H)` and `(C, W, H, N)` are stored colour images.
- `(W, H, 3)` and `(W, H, C, N)` are `planar`, as [`with_image_transforms`](@ref) gives them.
- Other arrays of three axes are `batched` grey images. Either keyword settles a doubt.

`mean` and `std` undo a `Normalize`. Without them, planar floats outside 0 to 1 are scaled to fit.
"""
function to_image(pixels; kwargs...)
    extension = image_extension()
    extension === nothing && error("to_image needs ImageCore: run `using ImageCore` first")
    return extension.upright(pixels; kwargs...)
end

function from_pillow(image::Py)
    extension, mode = image_extension(), as_string(image.mode)
    if extension !== nothing && !(mode in ("L", "LA", "RGB", "RGBA", "I;16"))
        mode in ("I", "F") && return from_numpy(numpy().array(image))
        image = image.convert(mode == "1" ? "L" : pytruth(image.has_transparency_data) ? "RGBA" : "RGB")
    end
    array = numpy().array(image)
    # Pillow's true is the byte 255, which is no valid Bool.
    pixels = from_numpy(as_string(array.dtype.kind) == "b" ? numpy().not_equal(array.view("uint8"), 0) : array)
    return extension === nothing ? pixels : extension.colours(pixels, ndims(pixels) == 3)
end
