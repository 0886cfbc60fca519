"Columns of numbers as one `Float32` matrix, with a row for each."
struct MatrixOf <: Reader
    columns::Vector{Reader}
    valid::Vector{Union{Nothing,Bits}}
    mean::Vector{Float64}
    std::Vector{Float64}
    fill::Float32
    warnings::Vector{Union{Nothing,String}}  # for a column of integers that `Float32` may round
end

function Reader(::Val{:matrix}, spec::Py)
    valid = Union{Nothing,Bits}[isnone(each) ? nothing : Reader(each) for each in spec["valid"]]
    columns = Reader[Reader(each) for each in spec["columns"]]
    warnings = Union{Nothing,String}[as_string_or_none(each) for each in spec["warnings"]]
    return MatrixOf(columns, valid, from_numpy(spec["mean"]), from_numpy(spec["std"]), pyconvert(Float64, spec["fill"]), warnings)
end

isdense(::MatrixOf) = true

function take(r::MatrixOf, positions::Vector{Int})
    batch = new_batch(Float32, length(r.columns), length(positions))
    for d in eachindex(r.columns)
        fill_row!(batch, MatrixRow(d, r.mean[d], r.std[d]), r.columns[d], positions)
        (valid = r.valid[d]) === nothing || for (i, position) in enumerate(positions)
            cell(valid, position) || (batch[d, i] = r.fill)
        end
        r.warnings[d] === nothing || warn_of_rounding(r, d, view(batch, d, :), positions)
    end
    return batch
end

function warn_of_rounding(r::MatrixOf, d::Int, values, positions::Vector{Int})
    is_large(i) = abs(values[i]) >= maxintfloat(Float32) && abs(Float64(cell(r.columns[d], positions[i]))) > maxintfloat(Float32)
    any(is_large, eachindex(positions)) || return
    @warn r.warnings[d] maxlog = 1 _id = Symbol(r.warnings[d])
end

# One argument, since each number would be boxed for a call that is dispatched at run time.
struct MatrixRow
    index::Int
    mean::Float64
    std::Float64
end

function fill_row!(batch::Matrix{Float32}, row::MatrixRow, column::Reader, positions::Vector{Int})
    @inbounds for i in eachindex(positions)
        batch[row.index, i] = (Float64(cell(column, positions[i])) - row.mean) / row.std
    end
end
