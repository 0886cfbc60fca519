# Columns that Python decodes.

"Images of one layout. Those in the decode-once store need no Python."
struct Images{T,N} <: Reader
    decoder::Py
    dims::Dims{N}
    slots::Int   # the address of each position's slot, where 0 is a miss; 0 without a store
    pixels::Int
end

function Reader(::Val{:images}, spec::Py)
    dims = Tuple(reverse!(as_ints(spec["shape"])))
    T = NUMBERS[as_string(spec["dtype"])]
    return Images{T,length(dims)}(spec["reader"], dims, as_int(spec["slots"]), as_int(spec["pixels"]))
end

isdense(::Images) = true

slot(r::Images, position::Int) = r.slots == 0 ? 0 : load(Int64, r.slots + 8 * position)

function take(r::Images{T}, positions::Vector{Int}) where {T}
    batch = new_batch(T, r.dims..., length(positions))
    slots, width = Int[slot(r, position) for position in positions], sizeof(T) * prod(r.dims)
    0 in slots && return decode!(batch, r.decoder, positions)
    GC.@preserve batch for (i, stored) in enumerate(slots)
        copy_bytes(Int(pointer(batch)) + (i - 1) * width, r.pixels + stored * width, width)
    end
    return batch
end

function cell(r::Images{T}, position::Int) where {T}
    stored = slot(r, position)
    stored == 0 && return decode!(Array{T}(undef, r.dims), r.decoder, [position])
    return copy_from(r.pixels + stored * sizeof(T) * prod(r.dims), T, r.dims)
end

function decode!(batch::Array, decoder::Py, positions::Vector{Int})
    with_python() do
        decoded = decoder.take(int_numpy(positions))
        copy_from_numpy!(batch, decoded)
        PythonCall.pydel!(decoded)
    end
    return batch
end

"Any other column: Python's reader, then `py2jl`. Cells have the type `T` in every batch."
struct FromPython{T} <: Reader
    reader::Py
    dense::Bool
end

function Reader(::Val{:python}, spec::Py)
    reader = spec["reader"]
    return FromPython{as_string(spec.get("cell")) == "array" ? Array : Any}(reader, pytruth(reader.dense))
end

isdense(r::FromPython) = r.dense

function take(r::FromPython, positions::Vector{Int})
    return r.dense ? with_python(() -> to_julia(r.reader.take(int_numpy(positions)), missing)) : cells(r, positions)
end

function cells(r::FromPython{T}, positions::Vector{Int}) where {T}
    return with_python(() -> T[to_julia(cell, missing) for cell in r.reader.cells(int_numpy(positions))])::Vector{T}
end
