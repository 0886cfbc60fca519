"Any other column: Python's reader, then `py2jl`. Cells have the type `T` in every batch."
struct FromPython{T} <: Reader
    reader::Py
    dense::Bool
    stacks::Bool  # always, or where the cells of a batch happen to fit one array
end

function Reader(::Val{:python}, spec::Py)
    reader = spec["reader"]
    dense = pytruth(reader.dense)
    return FromPython{as_string(spec.get("cell")) == "array" ? Array : Any}(reader, dense, dense || pytruth(reader.stacks_alike))
end

isdense(r::FromPython) = r.dense

function take(r::FromPython, positions::Vector{Int})
    return r.stacks ? with_python(() -> to_julia(r.reader.take(int_numpy(positions)), missing)) : cells(r, positions)
end

function cells(r::FromPython{T}, positions::Vector{Int}) where {T}
    return with_python(() -> T[to_julia(cell, missing) for cell in r.reader.cells(int_numpy(positions))])::Vector{T}
end
