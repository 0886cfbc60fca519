"""
How to read one state of a dataset, or one block of a stream: Python's view of it, with what Julia
needs to gather from it alone. Rows count from 0 here, and have been checked.
"""
mutable struct Plan
    const view::Py   # keeps every buffer alive
    const process::UInt64
    const after::Py  # the Python functions that follow the format
    const length::Int
    const stored::Int  # the length of the table
    const native::Bool  # whether Julia's readers give what `py2jl` of Python's batch would
    const has_leaders::Bool  # whether some entry has an item step, which Python starts for each batch
    const names::Vector{String}
    const mapping::Union{Nothing,Fixed{Int64,0}}
    const readers::Vector{Union{Nothing,Reader}}  # built on first use, so labels never scan images
    const row_dict::Narrower
    const batch_dict::Narrower
end

function Plan(view::Py, after::Py = pylist())
    format, mapping, names = view.format, view.source.mapping, as_strings(view.names)
    native = pytruth(format.native) && as_string(format.type) == "numpy" &&
             isnone(format.kwargs.get("dtype")) && pylen(after) == 0
    has_leaders = pytruth(view.options.pipeline.leaders)
    return Plan(view, PROCESS[], after, as_int(view.length), pylen(view.source.table), native, has_leaders, names,
        isnone(mapping) ? nothing : Reader(mapping.describe()),
        Vector{Union{Nothing,Reader}}(nothing, length(names)), Narrower(), Narrower())
end

function reader(plan::Plan, column::Int)
    found = plan.readers[column]
    return found === nothing ? (plan.readers[column] = build_reader(plan, plan.names[column])) : found
end

function build_reader(plan::Plan, name::String)
    return with_python() do
        spec, axes = bridge().describe(plan.view, name)
        built = Reader(spec)
        pytruth(axes) && !isdense(built) ? Unnested{as_int(axes)}(built) : built
    end::Reader
end

function positions(plan::Plan, rows::Union{Int,Vector{Int}})
    plan.mapping === nothing && return rows
    at = GC.@preserve plan rows isa Int ? cell(plan.mapping, rows) : take(plan.mapping, rows)
    all(position -> 0 <= position < plan.stored, at) || refuse_rows(plan, 1, rows)
    return at
end

"`read(reader, at)` for one column, where `at` are the positions of `rows`."
function gather(read::F, plan::Plan, column::Int, rows, at = positions(plan, rows)) where {F}
    try
        return GC.@preserve plan read(reader(plan, column), at)
    catch e
        e isa BadCell || rethrow()
    end
    refuse_rows(plan, column, rows)
end

"Python refuses the same rows, and finds the one to name."
function refuse_rows(plan::Plan, column::Int, rows)
    with_arguments(() -> plan.view.column(plan.names[column], int_numpy(collect(Int, vcat(rows)))))
    error("column $(repr(plan.names[column])) cannot be read in Julia")
end

function gather_all(read::F, plan::Plan, rows) where {F}
    at = isempty(plan.names) ? rows : positions(plan, rows)
    return Any[gather(read, plan, column, rows, at) for column in eachindex(plan.names)]
end
