# For each row, the cells of the rows around it. python/hfbridge/arrow/windows.py explains the fields.

struct Neighbours
    offsets::Vector{Int}
    starts::Vector{Int}
    rows::Union{Nothing,Fixed{Int64,0}}
    order::Union{Nothing,Fixed{Int64,0}}
end

function Neighbours(spec::Py)
    rows, order = (isnone(spec[name]) ? nothing : Reader(spec[name]) for name in ("rows", "order"))
    return Neighbours(int_vector(spec["offsets"]), int_vector(spec["starts"]), rows, order)
end

"The row of a position, and the first and last rows of its series."
@inline function series_of(n::Neighbours, position::Int)
    row = n.rows === nothing ? position : cell(n.rows, position)
    series = searchsortedlast(n.starts, row)
    return row, n.starts[series], n.starts[series+1] - 1
end

"The position of a row's cell. Past its ends, a series repeats them."
@inline function position_of(n::Neighbours, row::Int, first::Int, last::Int)
    inside = clamp(row, first, last)
    return n.order === nothing ? inside : cell(n.order, inside)
end

struct Windows{R<:Reader} <: Reader
    neighbours::Neighbours
    items::R
    in_a_row::Bool  # whether the cells of a window follow one another in the table
end

function Reader(::Val{:windows}, spec::Py)
    n = Neighbours(spec)
    return Windows(n, Reader(spec["items"]), n.order === nothing && all(==(1), diff(n.offsets)))
end

isdense(::Windows) = true

function take(r::Windows, positions::Vector{Int})
    n = r.neighbours
    around = Matrix{Int}(undef, length(n.offsets), length(positions))
    for (i, position) in enumerate(positions)
        row, first, last = series_of(n, position)
        for (k, offset) in enumerate(n.offsets)
            around[k, i] = position_of(n, row + offset, first, last)
        end
    end
    flat = take(r.items, vec(around))
    return reshape(flat, row_size(flat)..., size(around)...)
end

# A window that lies within its series and within one chunk is one piece of memory.
function take(r::Windows{<:Fixed{T}}, positions::Vector{Int}) where {T}
    n, places = r.neighbours, r.items.addresses
    count, width = length(n.offsets), places.stride
    batch = new_batch(T, r.items.dims..., count, length(positions))
    GC.@preserve batch for (i, position) in enumerate(positions)
        row, first, last = series_of(n, position)
        to, start, stop = Int(pointer(batch)) + (i - 1) * count * width, row + n.offsets[1], row + n.offsets[end]
        if r.in_a_row && first <= start && stop <= last && chunk_of(places.chunks, start) == chunk_of(places.chunks, stop)
            copy_bytes(to, address(places, start), count * width)
        else
            for (k, offset) in enumerate(n.offsets)
                copy_bytes(to + (k - 1) * width, address(places, position_of(n, row + offset, first, last)), width)
            end
        end
    end
    return batch
end

"True for each cell of a window that lies within its series."
struct WindowMask <: Reader
    neighbours::Neighbours
end

Reader(::Val{:window_mask}, spec::Py) = WindowMask(Neighbours(spec))

isdense(::WindowMask) = true

function take(r::WindowMask, positions::Vector{Int})
    offsets = r.neighbours.offsets
    mask = Matrix{Bool}(undef, length(offsets), length(positions))
    for (i, position) in enumerate(positions)
        row, first, last = series_of(r.neighbours, position)
        for (k, offset) in enumerate(offsets)
            mask[k, i] = first <= row + offset <= last
        end
    end
    return mask
end
