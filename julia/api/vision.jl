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

# The names and their documentation come from Python's source, as Python may lack its packages while
# this precompiles. Inside the wheel, the Julia package lies within the Python one.
const FOLDER = first(filter(isdir, [joinpath(@__DIR__, "..", "..", home, "media", "images", "operations") for home in ("python/hfbridge", "..")]))
const CLASS = r"^class (\w+)\(\w+, kind=.*\n    \"\"\"((?s:.*?))\"\"\"\n+((?:    \w+: .*\n)*)"m

function in_julia_words(fields::AbstractString)
    named = replace(strip(fields), r": [^=\n]*[^=\s]" => "", r"\n +" => ", ")
    return replace(named, "None" => "nothing", "True" => "true", "False" => "false")
end

function operations_in(file::String)
    include_dependency(file)
    return eachmatch(CLASS, join(readlines(file), '\n') * "\n\n")
end

for file in filter(endswith(".py"), readdir(FOLDER; join = true)), (class, meaning, fields) in operations_in(file)
    name, arguments = Symbol(class), in_julia_words(fields)
    @eval begin
        export $name
        @doc $("    $name($arguments)\n\n$meaning") $name(args...; kwargs...) = image_operation($(QuoteNode(name)), args, kwargs)
    end
end

end
