"Lists that are not one block of numbers. `length` is what every row must have; `nothing` is ragged."
struct Lists <: Reader
    bounds::Bounds
    items::Reader
    length::Union{Nothing,Int}
end

function Reader(::Val{:lists}, spec::Py)
    length = spec["length"]
    return Lists(Bounds(spec["bounds"]), Reader(spec["items"]), isnone(length) ? nothing : as_int(length))
end

isdense(r::Lists) = r.length !== nothing && isdense(r.items)

function take(r::Lists, positions::Vector{Int})
    starts, stops = runs(r.bounds, positions)::NTuple{2,Vector{Int}}
    lengths = stops - starts
    r.length === nothing || all(==(r.length), lengths) || throw(BadCell())
    isdense(r.items) || return split_rows(cells(r.items, expand_runs(starts, stops)), lengths)
    r.length === nothing && return ragged(r.items, starts, stops)
    flat = take_runs(r.items, starts, stops)
    return reshape_array(flat, row_size(flat)..., r.length, length(positions))
end

ragged(items::Reader, starts::Vector{Int}, stops::Vector{Int}) = split_rows(take_runs(items, starts, stops), stops - starts)

function ragged(items::Fixed{T,N}, starts::Vector{Int}, stops::Vector{Int}) where {T,N}
    return Array{T,N + 1}[copy_from(address(items.addresses, starts[i]), T, (items.dims..., stops[i] - starts[i]))
                          for i in eachindex(starts, stops)]
end

function split_rows(flat::Array{T,N}, lengths::Vector{Int}) where {T,N}
    lists, used = Vector{Array{T,N}}(undef, length(lengths)), 0
    for i in eachindex(lengths)
        list = Array{T}(undef, row_size(flat)..., lengths[i])
        lists[i] = copyto!(list, 1, flat, used + 1, length(list))
        used += length(list)
    end
    return lists
end

"""
Nested lists that Julia stored from arrays of `N` axes. Arrow has no type for arrays that differ in
more than their last axis, so their feature carries a tag.
"""
struct Unnested{N} <: Reader
    lists::Reader
end

function take(r::Unnested{N}, positions::Vector{Int}) where {N}
    nested = cells(r.lists, positions)
    T, nulls = leaf_type(nonmissingtype(eltype(nested))), Missing <: eltype(nested) ? Missing : Union{}
    return Union{nulls,Array{T,N}}[ismissing(list) ? missing : unnest(T, list, N) for list in nested]
end

leaf_type(T::Type) = T <: Array ? leaf_type(eltype(T)) : T

function unnest(T::Type, list::Array, axes::Int)
    eltype(list) <: Array || return list
    isempty(list) && return Array{T}(undef, ntuple(_ -> 0, axes))
    return stack(unnest(T, inner, axes - 1) for inner in list)
end
