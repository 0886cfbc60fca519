# A dataset as a table, for the extensions.

# A table holds the stored columns as Julia values, whatever the format and transform.
in_julia(ds::Dataset) = reads_natively(plan(ds), handle(ds).transform) ? ds : with_format(ds, "julia")

"Named columns. Unlike a `NamedTuple`, it is not compiled anew for each number of them."
struct ColumnTable
    names::Vector{Symbol}
    places::Dict{Symbol,Int}
    columns::Vector{AbstractVector}
end

"`column(ds, name)` gives each."
function ColumnTable(column, ds::Dataset)
    julia = in_julia(ds)
    names = map(Symbol, plan(julia).names)
    return ColumnTable(names, Dict(zip(names, eachindex(names))), AbstractVector[column(julia, name) for name in names])
end

Base.show(io::IO, table::ColumnTable) = print(io, "a table of ", length(table.names), " columns")
