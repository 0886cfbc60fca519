"""
    with_image_transforms(ds, column, operations; masks, boxes)

Run operations of [`Vision`](@ref) on a column's images, with a draw for each image. A batch is
`(width, height, channels, N)`. The columns in `masks` follow their image. So do `boxes`, each named
with its format, as in `"objects.bbox" => "xywh"`. `nothing` removes a column's operations. Splits
also take a dictionary with the operations of each.

Under a [`Loader`](@ref), the draws follow its seed. Elsewhere they follow `Random.seed!`.
"""
function with_image_transforms(x::Wrapper, column::Union{AbstractString,Symbol}, operations; masks = (), boxes = ())
    formats = boxes isa NamedTuple ? boxes : Dict{Any,Any}(something(boxes, ()))
    return reshaped(x, "with_image_transforms", (column, operations), pairs((; masks, boxes = formats)))
end

"An operation is kept as its arguments, so that it can be a constant, or go to a worker."
struct ImageOperation
    name::Symbol
    args::Tuple
    kwargs::NamedTuple
end

to_python(op::ImageOperation) = call(pygetattr(bridge().vision, string(op.name)), op.args, pairs(op.kwargs))

function image_operation(name::Symbol, args::Tuple, kwargs)
    op = ImageOperation(name, args, NamedTuple(kwargs))
    ccall(:jl_generating_output, Cint, ()) == 1 || with_arguments(() -> to_python(op))  # to check them
    return op
end

function Base.show(io::IO, op::ImageOperation)
    print(io, op.name, "(", join([map(repr, op.args)..., ("$k = $(repr(v))" for (k, v) in pairs(op.kwargs))...], ", "), ")")
end

"""
The operations for [`with_image_transforms`](@ref), with torchvision's arguments and defaults. A size
is one number or `(height, width)`.

```jldoctest
julia> using HuggingFaceDatasets.Vision

julia> RandomCrop(32; padding = 4)
RandomCrop(32, padding = 4)
```
"""
module Vision

using ..HuggingFaceDatasets: image_operation, with_image_transforms

export with_image_transforms

for (name, arguments, meaning) in (
    (:Resize, "size; interpolation = \"bilinear\", max_size", "To `(height, width)`, or so that the short side is `size`."),
    (:CenterCrop, "size", "The middle of the image. One that is too small is padded with black."),
    (:RandomCrop, "size; padding, pad_if_needed = false, fill = 0, padding_mode = \"constant\"", "Any part of this size."),
    (:RandomResizedCrop, "size; scale = (0.08, 1), ratio = (3/4, 4/3), interpolation = \"bilinear\"",
        "A part with a random share of the area and a random aspect ratio, resized to `size`."),
    (:RandomHorizontalFlip, "p = 0.5", "Left to right, with probability `p`."),
    (:RandomVerticalFlip, "p = 0.5", "Upside down, with probability `p`."),
    (:ToFloat, "", "Pixels as `Float32`, from 0 to 1."),
    (:Normalize, "mean, std", "`(pixel - mean) / std` for each channel, with pixels from 0 to 1."))
    @eval begin
        export $name
        @doc $("    $name($arguments)\n\n$meaning") $name(args...; kwargs...) = image_operation($(QuoteNode(name)), args, kwargs)
    end
end

end
