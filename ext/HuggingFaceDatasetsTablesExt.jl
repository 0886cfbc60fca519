module HuggingFaceDatasetsTablesExt

using HuggingFaceDatasets: Dataset, handle, plan, py2jl, with_format
import Tables

function table_columns(table)
    Tables.istable(table) || return nothing
    columns = Tables.columns(table)
    return Pair{String,Any}[string(name) => Tables.getcolumn(columns, name) for name in Tables.columnnames(columns)]
end

Tables.istable(::Type{Dataset}) = true
Tables.columnaccess(::Type{Dataset}) = true

# A table holds the stored columns as Julia values, whatever the format and transform.
function Tables.columns(ds::Dataset)
    julia = handle(ds).transform === py2jl && plan(ds).native ? ds : with_format(ds, "julia")
    return (; (Symbol(name) => julia[name] for name in plan(julia).names)...)
end

Tables.schema(ds::Dataset) = Tables.schema(Tables.columns(ds))

end
