module HuggingFaceDatasetsTablesExt

using HuggingFaceDatasets: ColumnTable, Dataset, in_julia, plan
import Tables

function table_columns(table)
    Tables.istable(table) || return nothing
    columns = Tables.columns(table)
    return Pair{String,Any}[string(name) => Tables.getcolumn(columns, name) for name in Tables.columnnames(columns)]
end

Tables.istable(::Type{Dataset}) = true
Tables.columnaccess(::Type{Dataset}) = true

Tables.columnnames(ds::Dataset) = map(Symbol, plan(in_julia(ds)).names)
Tables.getcolumn(ds::Dataset, name::Symbol) = in_julia(ds)[name]
Tables.getcolumn(ds::Dataset, index::Int) = Tables.getcolumn(ds, Tables.columnnames(ds)[index])

# A named tuple makes loops over rows fast, but compiling for a wide one takes seconds.
function Tables.columns(ds::Dataset)
    table = ColumnTable(getindex, ds)
    return length(table.names) > 32 ? Tables.Columns(table) : NamedTuple{(table.names...,)}((table.columns...,))
end

Tables.schema(ds::Dataset) = Tables.schema(ColumnTable(getindex, ds))

Tables.istable(::Type{ColumnTable}) = true
Tables.columnaccess(::Type{ColumnTable}) = true
Tables.columns(table::ColumnTable) = table
Tables.columnnames(table::ColumnTable) = table.names
Tables.getcolumn(table::ColumnTable, index::Int) = table.columns[index]
Tables.getcolumn(table::ColumnTable, name::Symbol) = table.columns[table.places[name]]
Tables.getcolumn(table::ColumnTable, ::Type, index::Int, ::Symbol) = table.columns[index]
Tables.schema(table::ColumnTable) = Tables.Schema(table.names, map(eltype, table.columns))

end
