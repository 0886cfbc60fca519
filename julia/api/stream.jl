# Iterating over an `IterableDataset`.

function IterableDataset(x; jltransform = nothing, features = nothing)
    features === nothing || !(ispy(x) || x isa SplitBase) || throw(ArgumentError("features are for Julia's rows; use `cast` on a dataset"))
    ispy(x) && return with_python(() -> adopt_as_is(IterableDataset, Py(x), jltransform))::IterableDataset
    is_columns = x isa Union{NamedTuple,AbstractDict} || !(x isa Function || x isa SplitBase || applicable(iterate, x))
    is_columns && (x = from_dict(x; features))
    stream = x isa IterableDataset ? copy(x) : x isa Dataset ? x.to_iterable_dataset() : stream_of_rows(x; features)
    return jltransform === nothing ? stream : set_jltransform!(stream, jltransform)
end

Base.IteratorSize(::Type{IterableDataset}) = Base.SizeUnknown()

function refuse_stream(what::String)
    throw(ArgumentError("a stream has no $what: iterate over it, take its first rows with " *
                        "`stream.take(n)`, or load it without `streaming = true`"))
end

Base.length(::IterableDataset) = refuse_stream("length")
Base.getindex(::IterableDataset, _...) = refuse_stream("random access")
Base.firstindex(::IterableDataset) = refuse_stream("random access")
Base.lastindex(::IterableDataset) = refuse_stream("random access")

"The next item of a Python iterator over `source`, through `convert`."
function advance(convert, iterator::Py, source::SplitBase)
    return with_callbacks(source) do
        item = pybuiltins.next(alive(iterator), iterator)
        pyis(item, iterator) ? nothing : convert(item)
    end
end

"One pass over a stream, a block at a time."
mutable struct Cursor
    const stream::IterableDataset
    const blocks::Py
    plan::Union{Nothing,Plan}
    row::Int
    delivered::Vector{Int}  # Python's count of the rows handed on, which its `state_dict` reports
end

Cursor(stream::IterableDataset, size) = Cursor(stream, with_python(() -> bridge().blocks_of(core(stream), size)), nothing, 0, [0])

"Whether a row is left. If so, it is `cursor.row` of `cursor.plan`."
function has_row!(cursor::Cursor)
    alive(cursor.blocks)
    while cursor.plan === nothing || cursor.row == cursor.plan.length
        next = advance(cursor.blocks, cursor.stream) do block
            Plan(block[0], bridge().transforms_of(core(cursor.stream))), from_numpy(block[1])
        end
        next === nothing && return false
        (cursor.plan, cursor.delivered), cursor.row = next, 0
    end
    return true
end

function consume!(cursor::Cursor, count::Int)
    cursor.row += count
    cursor.delivered[1] += count
    return cursor
end

function Base.iterate(stream::IterableDataset)
    raw = handle(stream).transform === identity
    return iterate(stream, raw ? with_python(() -> pyiter(core(stream))) : Cursor(stream, nothing))
end

Base.iterate(stream::IterableDataset, rows::Py) = advance(row -> (row, rows), rows, stream)

function Base.iterate(stream::IterableDataset, cursor::Cursor)
    has_row!(cursor) || return nothing
    return read_row(cursor.plan, handle(stream).transform, cursor.row), consume!(cursor, 1)
end

struct StreamBatches
    stream::IterableDataset
    size::Int
    drop_last::Bool
end

function batches(stream::IterableDataset, size; drop_last_batch::Bool = false)
    check_batch_size(size)
    return StreamBatches(stream, size, drop_last_batch)
end

Base.IteratorSize(::Type{StreamBatches}) = Base.SizeUnknown()
Base.IteratorEltype(::Type{StreamBatches}) = Base.EltypeUnknown()

function Base.iterate(b::StreamBatches, cursor::Cursor = Cursor(b.stream, b.size))
    has_row!(cursor) || return nothing
    rows = collect(cursor.row:min(cursor.row + b.size, cursor.plan.length)-1)
    b.drop_last && length(rows) < b.size && return nothing
    return read_batch(cursor.plan, handle(b.stream).transform, rows), consume!(cursor, length(rows))
end
