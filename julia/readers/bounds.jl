# Where each value of a variable-length layout starts and stops.

abstract type Bounds end

"Arrow's offsets, each moved by its chunk's entry in `shifts`."
struct Offsets{T} <: Bounds
    pairs::Addresses
    shifts::Vector{Int}
    damaged::Vector{Int}  # the positions that must not be read, in order
end

"Values of one length, which need no offsets."
struct Even <: Bounds
    length::Int
end

"Arrow's string views: a length, then up to 12 bytes in place or a buffer and an offset."
struct Views <: Bounds
    views::Addresses
    buffers::Vector{Int}
    first_buffers::Vector{Int}
    origin::Int  # the address that the bounds count from
    damaged::Vector{Int}
end

function Bounds(spec::Py, origin::Int = 0)
    kind = as_string(spec["kind"])
    kind == "even" && return Even(as_int(spec["length"]))
    ints(name) = int_vector(spec[name])
    kind == "views" && return Views(Addresses(spec["views"]), ints("buffer_starts"), ints("first_buffers"), origin, ints("damaged"))
    pairs = spec["pairs"]
    return Offsets{NUMBERS[as_string(pairs["dtype"])]}(Addresses(pairs), ints("shifts"), ints("damaged"))
end

@inline function bound(b::Offsets{T}, position::Int) where {T}
    at, shift = address(b.pairs, position), b.shifts[chunk_of(b.pairs.chunks, position)]
    return load(T, at) + shift, load(T, at + sizeof(T)) + shift
end

bound(b::Even, position::Int) = position * b.length, (position + 1) * b.length

function bound(b::Views, position::Int)
    at = address(b.views, position)
    count = Int(load(Int32, at))
    count <= 12 && return at + 4 - b.origin, at + 4 - b.origin + count
    buffer = b.first_buffers[chunk_of(b.views.chunks, position)] + load(Int32, at + 8)
    start = b.buffers[buffer+1] + load(Int32, at + 12)
    return start, start + count
end

function runs(b::Bounds, positions::Vector{Int})
    b isa Even || isempty(b.damaged) || any(position -> insorted(position, b.damaged), positions) && throw(BadCell())
    starts, stops = similar(positions), similar(positions)
    for i in eachindex(positions)
        starts[i], stops[i] = bound(b, positions[i])
    end
    return starts, stops
end
