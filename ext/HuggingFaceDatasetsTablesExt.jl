module HuggingFaceDatasetsTablesExt

using HuggingFaceDatasets: Dataset, handle, plan, reads_natively, with_format
import Tables

function table_columns(table)
    Tables.istable(table) || return nothing
    columns = Tables.columns(table)
    return Pair{String,Any}[string(name) => Tables.getcolumn(columns, name) for name in Tables.columnnames(columns)]
end

Tables.istable(::Type{Dataset}) = true
Tables.columnaccess(::Type{Dataset}) = true

# A table holds the stored columns as Julia values, whatever the format and transform.
in_julia(ds::Dataset) = reads_natively(plan(ds), handle(ds).transform) ? ds : with_format(ds, "julia")

Tables.columnnames(ds::Dataset) = map(Symbol, plan(in_julia(ds)).names)
Tables.getcolumn(ds::Dataset, name::Symbol) = in_julia(ds)[name]
Tables.getcolumn(ds::Dataset, index::Int) = Tables.getcolumn(ds, Tables.columnnames(ds)[index])

function Tables.columns(ds::Dataset)
    julia = in_julia(ds)
    return (; (Symbol(name) => julia[name] for name in plan(julia).names)...)
end

Tables.schema(ds::Dataset) = Tables.schema(Tables.columns(ds))

end
