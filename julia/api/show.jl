# A dataset in the REPL: a line for each column, with its Julia type and its options.

function Base.show(io::IO, ::MIME"text/plain", x::SplitBase)
    lines, format = with_python(() -> column_lines(x))
    print(io, x isa Dataset ? "Dataset with $(length(x)) row$(length(x) == 1 ? "" : "s")" : "IterableDataset")
    format === nothing || print(io, ", as ", format)
    room = get(io, :limit, false) ? max(displaysize(io)[1] - 5, 4) : length(lines)
    shown, indent = first(lines, room), " "^(2 + get(io, :split_indent, 0))
    widths = [maximum(line -> textwidth(line[i]), shown; init = 0) for i in 1:2]
    for (name, type, notes) in shown
        print(io, '\n', indent, rstrip(join((rpad(name, widths[1]), rpad(type, widths[2]), notes), "  ")))
    end
    length(lines) > room && print(io, '\n', indent, "⋮ and ", length(lines) - room, " more columns")
end

function Base.show(io::IO, ::MIME"text/plain", x::Splits)
    print(io, class_name(typeof(x)), " with ", length(x), length(x) == 1 ? " split" : " splits")
    for (name, split) in x
        print(io, "\n  ", repr(name), " => ")
        show(IOContext(io, :split_indent => 2), MIME("text/plain"), split)
    end
end

"For each column its name, its type and its options. And the format, unless it is the default."
function column_lines(x::SplitBase)
    summary, transform = bridge().summary_of(core(x)), handle(x).transform
    notes(name) = pystr(String, summary["notes"].get(name, ""))
    format = transform === py2jl ? nothing : transform isa Named ? "NamedTuple" :
             transform === identity ? "Python's $(something(as_string_or_none(summary["format"]), "plain values"))" :
             "jltransform $transform"
    # A stream is not read for this, so it shows what it declares.
    if x isa IterableDataset || !plan(x).native
        return [(pystr(String, name), pystr(String, feature), notes(name)) for (name, feature) in summary["features"].items()], format
    end
    current, unscanned = plan(x), as_strings(summary["unscanned"])
    lines = map(enumerate(current.names)) do (column, name)
        (escape_string(name), name in unscanned ? "Array, from image files" : cell_summary(current, column), notes(name))
    end
    return lines, format
end

as_string_or_none(x::Py) = isnone(x) ? nothing : as_string(x)

function cell_summary(plan::Plan, column::Int)
    try
        batch = gather(take, plan, column, Int[])
        type = string(eltype(gather(cells, plan, column, Int[])))
        has_size = ndims(batch) > 1 && !(reader(plan, column) isa Padded)
        return has_size ? "$type, $(join(row_size(batch), "×"))" : type
    catch e
        e isa RowError || rethrow()
        return "damaged"
    end
end
