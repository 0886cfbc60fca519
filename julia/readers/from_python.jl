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
