"Nulls, over any other reader. That one sees valid positions only: what lies under a null is arbitrary."
struct Nullable <: Reader
    valid::Bits
    values::Reader
end

Reader(::Val{:nullable}, spec::Py) = Nullable(Reader(spec["valid"]), Reader(spec["values"]))

isdense(r::Nullable) = isdense(r.values)

take(r::Nullable, positions::Vector{Int}) = with_nulls(take, r, positions)
cells(r::Nullable, positions::Vector{Int}) = with_nulls(cells, r, positions)
cell(r::Nullable, position::Int) = cell(r.valid, position) ? cell(r.values, position) : missing

function with_nulls(read, r::Nullable, positions::Vector{Int})
    valid = take(r.valid, positions)
    return spread(read(r.values, positions[valid]), valid)
end

"The rows of `found` where `valid` is true, and rows of `missing` between them."
function spread(found::Array{T}, valid::Vector{Bool}) where {T}
    batch = Array{Union{Missing,T}}(missing, row_size(found)..., length(valid))
    width, used = prod(row_size(found)), 0
    for i in eachindex(valid)
        valid[i] || continue
        copyto!(batch, (i - 1) * width + 1, found, used + 1, width)
        used += width
    end
    return batch
end
