# Values of one width: numbers, rectangular blocks of them, bits and dates.

struct Chunks
    starts::Vector{Int}
    step::Base.MultiplicativeInverses.SignedMultiplicativeInverse{Int}
    even::Bool  # all chunks but the last have `step` rows, so a division finds one
end

function Chunks(spec::Py)
    step = as_int(spec["step"])
    return Chunks(int_vector(spec["starts"]), Base.multiplicativeinverse(max(step, 1)), step > 0)
end

@inline function chunk_of(chunks::Chunks, position::Int)
    count = length(chunks.starts)
    count == 1 && return 1
    # An empty run may start one past the end.
    return chunks.even ? min(div(position, chunks.step) + 1, count) : searchsortedlast(chunks.starts, position)
end

"Position `p` of chunk `c` is at `bases[c] + p * stride`."
struct Addresses
    chunks::Chunks
    bases::Vector{Int}
    stride::Int
end

function Addresses(spec::Py, stride::Int = as_int(spec["stride"]))
    return Addresses(Chunks(spec["chunks"]), int_vector(spec["bases"]), stride)
end

@inline address(p::Addresses, position::Int) = @inbounds p.bases[chunk_of(p.chunks, position)] + position * p.stride

@inline load(::Type{T}, address::Int) where {T} = unsafe_load(reinterpret(Ptr{T}, address))

struct Fixed{T,N} <: Reader
    addresses::Addresses
    dims::Dims{N}
end

function Reader(::Val{:fixed}, spec::Py)
    dims = Tuple(reverse!(as_ints(spec["shape"])))
    return Fixed{NUMBERS[as_string(spec["dtype"])],length(dims)}(Addresses(spec), dims)
end

isdense(::Fixed) = true

function take(r::Fixed{T,0}, positions::Vector{Int}) where {T}
    batch = Vector{T}(undef, length(positions))
    @inbounds for i in eachindex(positions)
        batch[i] = cell(r, positions[i])
    end
    return batch
end

function take(r::Fixed{T}, positions::Vector{Int}) where {T}
    batch = new_batch(T, r.dims..., length(positions))
    width = sizeof(T) * prod(r.dims)
    GC.@preserve batch for (i, position) in enumerate(positions)
        copy_bytes(Int(pointer(batch)) + (i - 1) * width, address(r.addresses, position), width)
    end
    return batch
end

@inline cell(r::Fixed{T,0}, position::Int) where {T} = load(T, address(r.addresses, position))
cell(r::Fixed{T}, position::Int) where {T} = copy_from(address(r.addresses, position), T, r.dims)

function copy_from(address::Int, ::Type{T}, dims::Dims) where {T}
    array = Array{T}(undef, dims)
    GC.@preserve array copy_bytes(Int(pointer(array)), address, sizeof(array))
    return array
end

function take_runs(r::Fixed{T}, starts::Vector{Int}, stops::Vector{Int}) where {T}
    batch, filled = Array{T}(undef, r.dims..., sum(stops) - sum(starts)), 0
    GC.@preserve batch for i in eachindex(starts, stops)
        count = (stops[i] - starts[i]) * r.addresses.stride
        count > 0 && copy_bytes(Int(pointer(batch)) + filled, address(r.addresses, starts[i]), count)
        filled += count
    end
    return batch
end

"Bools, and the validity of any array. Its addresses count bits."
struct Bits <: Reader
    addresses::Addresses
end

Reader(::Val{:bits}, spec::Py) = Bits(Addresses(spec, 1))

isdense(::Bits) = true

function cell(r::Bits, position::Int)
    bit = address(r.addresses, position)
    return isodd(load(UInt8, bit >> 3) >> (bit & 7))
end

take(r::Bits, positions::Vector{Int}) = Bool[cell(r, position) for position in positions]

struct Temporal <: Reader
    counts::Reader
    meaning::String
    unit::DataType
end

function Reader(::Val{:temporal}, spec::Py)
    return Temporal(Reader(spec["counts"]), as_string(spec["meaning"]), PERIODS[as_string(spec["unit"])])
end

isdense(::Temporal) = true

take(r::Temporal, positions::Vector{Int}) = from_counts(take(r.counts, positions), r.meaning, r.unit)
