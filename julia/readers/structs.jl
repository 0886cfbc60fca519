"Structs: a `Dict` per row."
struct Structs <: Reader
    names::Vector{String}
    fields::Vector{Reader}
end

function Reader(::Val{:structs}, spec::Py)
    fields = spec["fields"]
    return Structs(as_strings(fields), Reader[Reader(field) for field in fields.values()])
end

function take(r::Structs, positions::Vector{Int})
    columns = Any[cells(field, positions) for field in r.fields]
    V = isempty(columns) ? Any : mapreduce(eltype, Base.promote_typejoin, columns)
    return dict_rows(Dict{String,V}, r.names, columns, length(positions))
end

function dict_rows(::Type{D}, names::Vector{String}, columns::Vector{Any}, count::Int) where {D<:Dict}
    rows = D[D() for _ in 1:count]
    foreach((name, column) -> foreach((row, value) -> row[name] = value, rows, column), names, columns)
    return rows
end
