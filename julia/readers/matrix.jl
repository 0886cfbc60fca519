"Columns of numbers as one matrix, with a row for each, or one for each class of a one-hot column."
struct MatrixOf{T} <: Reader
    columns::Vector{Reader}
    valid::Vector{Union{Nothing,Bits}}
    mean::Vector{Float64}
    std::Vector{Float64}
    fills::Vector{Union{Nothing,Int,Float64}}
    classes::Vector{Int}  # 0 for a column that is not one-hot
    warnings::Vector{Union{Nothing,String}}  # for a column of integers that `Float32` may round
end

function Reader(::Val{:matrix}, spec::Py)
    valid = Union{Nothing,Bits}[isnone(each) ? nothing : Reader(each) for each in spec["valid"]]
    columns = Reader[Reader(each) for each in spec["columns"]]
    fills = Union{Nothing,Int,Float64}[to_julia(each, nothing) for each in spec["fills"]]
    warnings = Union{Nothing,String}[as_string_or_none(each) for each in spec["warnings"]]
    return MatrixOf{NUMBERS[as_string(spec["dtype"])]}(columns, valid, from_numpy(spec["mean"]), from_numpy(spec["std"]),
        fills, int_vector(spec["classes"]), warnings)
end

isdense(::MatrixOf) = true

function take(r::MatrixOf{T}, positions::Vector{Int}) where {T}
    batch, index = new_batch(T, sum(count -> max(count, 1), r.classes), length(positions)), 1
    for d in eachindex(r.columns)
        values = take(r.columns[d], positions)  # in a short loop of its own, the cache misses overlap
        fill_row!(batch, MatrixRow(index, r.mean[d], r.std[d], r.classes[d], r.valid[d], r.fills[d]), values, positions)
        r.warnings[d] === nothing || warn_of_rounding(r.warnings[d], view(batch, index, :), values)
        index += max(r.classes[d], 1)
    end
    return batch
end

function warn_of_rounding(warning::String, written, values::Vector)
    is_large(i) = abs(written[i]) >= maxintfloat(Float32) && abs(Float64(values[i])) > maxintfloat(Float32)
    any(is_large, eachindex(values)) || return
    @warn warning maxlog = 1 _id = Symbol(warning)
end

# One argument, since each number would be boxed for a call that is dispatched at run time.
struct MatrixRow
    index::Int
    mean::Float64
    std::Float64
    classes::Int
    valid::Union{Nothing,Bits}
    fill::Union{Nothing,Int,Float64}
end

function fill_row!(batch::Matrix{T}, row::MatrixRow, values::Vector, positions::Vector{Int}) where {T}
    (; index, classes, valid) = row
    @inbounds for i in eachindex(positions)
        is_null = valid !== nothing && !cell(valid, positions[i])
        is_null && row.fill === nothing && throw(BadCell())
        if classes > 0
            id = is_null ? Int(row.fill) : Int(values[i])
            id < classes || throw(BadCell())
            for class in 0:classes-1
                batch[index+class, i] = class == id
            end
        else
            batch[index, i] = is_null ? T(row.fill) : matrix_value(T, values[i], row)
        end
    end
end

matrix_value(::Type{T}, x, row::MatrixRow) where {T<:AbstractFloat} = T((Float64(x) - row.mean) / row.std)
matrix_value(::Type{T}, x, ::MatrixRow) where {T<:Integer} = typemin(T) <= x <= typemax(T) ? x % T : throw(BadCell())
