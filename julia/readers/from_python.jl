"Any other column: Python's reader, then `py2jl`."
struct FromPython <: Reader
    reader::Py
    dense::Bool
end

Reader(::Val{:python}, spec::Py) = FromPython(spec["reader"], pytruth(spec["reader"].dense))

isdense(r::FromPython) = r.dense

take(r::FromPython, positions::Vector{Int}) = r.dense ? python_take(r.reader, positions) : cells(r, positions)

cells(r::FromPython, positions::Vector{Int}) = python_cells(Any, r.reader, positions)

python_take(reader::Py, positions::Vector{Int}) = with_python(() -> to_julia(reader.take(int_numpy(positions)), missing))

function python_cells(::Type{T}, reader::Py, positions::Vector{Int}) where {T}
    return with_python(() -> T[to_julia(cell, missing) for cell in reader.cells(int_numpy(positions))])::Vector{T}
end

"Images of several sizes. Those at URLs cannot be looked at ahead, so a batch of them `stacks` if it can."
struct UnevenImages <: Reader
    reader::Py
    stacks::Bool
end

Reader(::Val{:uneven_images}, spec::Py) = UnevenImages(spec["reader"], pytruth(spec["reader"].stacks_alike))

# Finding it reads headers, which one image alone does not need.
function cell_type(r::UnevenImages)
    return with_python() do
        kind = r.reader.cell_kind
        isnone(kind) ? Array : Array{NUMBERS[as_string(kind[0])],as_int(kind[1])}
    end::Type
end

cell(r::UnevenImages, position::Int) = only(python_cells(Array, r.reader, [position]))
cells(r::UnevenImages, positions::Vector{Int}) = python_cells(cell_type(r), r.reader, positions)

function take(r::UnevenImages, positions::Vector{Int})
    images = cells(r, positions)
    return r.stacks && !isempty(images) && allequal((typeof(x), size(x)) for x in images) ? stack(images) : images
end
