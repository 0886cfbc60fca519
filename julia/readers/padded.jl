"One part of a padded column: its \"values\", \"length\" or \"mask\". A null row has length 0."
struct Padded <: Reader
    part::String
    lists::Lists
    valid::Union{Nothing,Bits}
    value::Any
    left::Bool
    max_length::Int
    multiple_of::Int
    keeps_last::Bool
    least_width::Int
end

function Reader(::Val{:padded}, spec::Py)
    valid, limit = spec["valid"], spec["max_length"]
    return Padded(as_string(spec["part"]), Reader(spec["lists"]), isnone(valid) ? nothing : Reader(valid),
        to_julia(spec["value"], missing), pytruth(spec["left"]),
        isnone(limit) ? typemax(Int) : as_int(limit), as_int(spec["multiple_of"]),
        pytruth(spec["keeps_last"]), isnone(spec["length"]) ? 0 : as_int(spec["length"]))
end

isdense(::Padded) = true

function take(r::Padded, positions::Vector{Int})
    starts, stops = runs(r.lists.bounds, positions)::NTuple{2,Vector{Int}}
    lengths = min.(stops .- starts, r.max_length)
    r.keeps_last && (starts = stops .- lengths)
    valid = r.valid === nothing ? nothing : take(r.valid, positions)
    valid === nothing || (lengths .*= valid)
    r.part == "length" && return lengths
    width = cld(maximum(lengths; init = r.least_width), r.multiple_of) * r.multiple_of
    r.part == "mask" && return pad(fill(true, sum(lengths)), lengths, width, false, r.left)
    valid === nothing && return pad(r.lists.items, starts, lengths, width, r.value, r.left)
    flat = take_runs(r.lists.items, starts, starts + lengths)
    batch = pad(convert(Array{Union{Missing,eltype(flat)}}, flat), lengths, width, r.value, r.left)
    selectdim(batch, ndims(batch), .!valid) .= missing
    return batch
end

function cells(r::Padded, positions::Vector{Int})
    (r.part == "values" && r.valid !== nothing) || return slices(take(r, positions))
    valid = take(r.valid, positions)
    return spread(slices(take(r, positions))[valid], valid)
end

function pad(items::Reader, starts::Vector{Int}, lengths::Vector{Int}, width::Int, value, left::Bool)
    return pad(take_runs(items, starts, starts + lengths), lengths, width, value, left)
end

# Straight into the batch, with no copy of the items beside it.
function pad(items::Fixed{T}, starts::Vector{Int}, lengths::Vector{Int}, width::Int, value, left::Bool) where {T}
    batch, size = fill!(new_batch(T, items.dims..., width, length(lengths)), value), items.addresses.stride
    GC.@preserve batch for (i, count) in enumerate(lengths)
        before = (i - 1) * width + (left ? width - count : 0)
        count > 0 && copy_bytes(Int(pointer(batch)) + before * size, address(items.addresses, starts[i]), count * size)
    end
    return batch
end

function pad(flat::Array{T}, lengths::Vector{Int}, width::Int, value, left::Bool) where {T}
    batch = fill!(Array{T}(undef, row_size(flat)..., width, length(lengths)), value)
    item, used = prod(row_size(flat)), 0
    for (i, count) in enumerate(lengths)
        copyto!(batch, ((i - 1) * width + (left ? width - count : 0)) * item + 1, flat, used + 1, count * item)
        used += count * item
    end
    return batch
end
