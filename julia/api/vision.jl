"""
    with_image_transforms(ds, column, recipe; masks, boxes, labels, views, output, mask_fill, params)

Run operations of [`Vision`](@ref) on a column's images, with a draw for each row. A batch is
`(width, height, channels, N)`. The recipe may also hold functions of one `(width, height, channels)`
array. `nothing` removes a column's recipe. Splits also take a dictionary with that of each.

- `column` may be a vector. The further columns move along with the first, at their own scale.
- `masks` follow their image, and are padded with `mask_fill`. So do `boxes`, each named with its
  format, as in `"objects.bbox" => "xywh"`.
- `labels` is the column that `MixUp` and `CutMix` turn into a `(classes, N)` matrix.
- `views = (; name = (count, recipe), ...)`, in place of a recipe, gives `(width, height, channels, count, N)`.
- `output` names the result. `params = true` adds `<column>_size` and `<column>_crop`.

Under a [`Loader`](@ref), the draws follow its seed. Elsewhere they follow `Random.seed!`.
"""
function with_image_transforms(x::Wrapper, column::Union{Name,AbstractVector,Tuple}, recipe = (); masks = (), boxes = (), views = nothing, kwargs...)
    formats = boxes isa NamedTuple ? boxes : Dict{Any,Any}(something(boxes, ()))
    named = views === nothing || views isa Union{NamedTuple,AbstractDict} ? views : (; (Symbol(k) => v for (k, v) in views)...)
    return reshaped(x, "with_image_transforms", (column, in_recipe(recipe)), pairs((; masks, boxes = formats, views = in_recipe(named), kwargs...)))
end

struct ImageFunction
    f::Any
end

to_python(x::ImageFunction) = bridge().JuliaLambda(bridge().JuliaTransform(pyjl(x.f)), string(x.f isa Function ? nameof(x.f) : nameof(typeof(x.f))))

"With each function marked as one of an image."
in_recipe(x) = x isa Union{Py,Number,Nothing} || isempty(methods(x)) ? x : ImageFunction(x)
in_recipe(x::Union{AbstractVector,Tuple,NamedTuple}) = map(in_recipe, x)
in_recipe(x::AbstractDict) = Dict{Any,Any}(name => in_recipe(inner) for (name, inner) in x)

image_operation(name::Symbol, args::Tuple, kwargs) = operation(ImageOperation, name, in_recipe(args), kwargs)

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
const PYTHON_ONLY = ("tensors.py", "functions.py")
const CLASS = r"^class (\w+)\(\w+, kind=.*\n    \"\"\"((?s:.*?))\"\"\"\n+((?:    \w+: .*\n)*)"m

function in_julia_words(fields::AbstractString)
    named = replace(strip(fields), r": [^=\n]*[^=\s]" => "", r"\n +" => ", ")
    return replace(named, "None" => "nothing", "True" => "true", "False" => "false")
end

function operations_in(file::String)
    include_dependency(file)
    source = join(readlines(file), '\n') * "\n\n"
    offered = match(r"^__all__ = \[[^]]*"m, source)
    return [each for each in eachmatch(CLASS, source) if offered !== nothing && occursin(repr(each[1]), offered.match)]
end

for file in setdiff(filter(endswith(".py"), readdir(FOLDER)), PYTHON_ONLY), (class, meaning, fields) in operations_in(joinpath(FOLDER, file))
    name, arguments = Symbol(class), in_julia_words(fields)
    @eval begin
        export $name
        @doc $("    $name($arguments)\n\n$meaning") $name(args...; kwargs...) = image_operation($(QuoteNode(name)), args, kwargs)
    end
end

end
