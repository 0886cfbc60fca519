# Making and indexing a `Dataset`.

function Dataset(x; jltransform = nothing)
    ispy(x) && return with_python(() -> adopt_as_is(Dataset, Py(x), jltransform))::Dataset
    ds = x isa Dataset ? copy(x) : x isa IterableDataset ? gathered(x) : from_dict(x)
    return jltransform === nothing ? ds : set_jltransform!(ds, jltransform)
end

gathered(stream::IterableDataset) = with_callbacks(() -> derive(with_arguments(() -> bridge().gathered(core(stream))), stream), stream)::Dataset

Dataset(x::Py, jltransform) = Dataset(x; jltransform)

"How to read `ds` now. It needs Python only if the wrapped object may have changed."
function plan(ds::Dataset)
    state = handle(ds)
    (state.exposed || @atomic state.stale) && with_python(() -> refresh!(state))
    return (@atomic state.plan)::Plan
end

function refresh!(state::Handle)
    view, known = bridge().view_of(state.core), @atomic state.plan
    if known === nothing || !pyis(known.view, view)
        @atomic state.plan = Plan(view, bridge().transforms_of(state.core))
    end
    @atomic state.stale = false
end

Base.length(ds::Dataset) = getfield(ds, :length)
Base.firstindex(::Dataset) = 1
Base.lastindex(ds::Dataset) = length(ds)
Base.eachindex(ds::Dataset) = Base.OneTo(length(ds))
Base.keys(ds::Dataset) = eachindex(ds)
Base.isempty(ds::Dataset) = length(ds) == 0
Base.IteratorEltype(::Type{<:SplitBase}) = Base.EltypeUnknown()
Base.iterate(ds::Dataset, row::Int = 1) = row > length(ds) ? nothing : (ds[row], row + 1)

# A `BoundsError` prints this.
Base.summary(io::IO, ds::Dataset) = print(io, length(ds), "-row Dataset")

const Selection = Union{Colon,AbstractVector}

Base.getindex(ds::Dataset, row::Integer) = read_row(plan(ds), handle(ds).transform, checked_row(ds, row))
Base.getindex(ds::Dataset, rows::Selection) = read_batch(plan(ds), handle(ds).transform, checked_rows(ds, rows))
Base.getindex(ds::Dataset, name::Union{AbstractString,Symbol}) = Column(ds, string(name))

"The row, counted from 0."
checked_row(x, row::Integer) = 1 <= row <= length(x) ? Int(row) - 1 : throw(BoundsError(x, row))
checked_row(x, row) = throw(ArgumentError("a row is an integer, not $(repr(row))"))
checked_row(x, row::Bool) = throw(ArgumentError("a row is an integer, not $row"))

checked_rows(x, rows::AbstractVector) = Int[checked_row(x, row) for row in rows]
checked_rows(x, ::Colon) = collect(0:length(x)-1)

function checked_rows(x, mask::AbstractVector{Bool})
    length(mask) == length(x) || throw(BoundsError(x, (mask,)))
    return findall(mask) .- 1
end

"""
    view(ds::Dataset, rows) -> Dataset

These rows, counted from 1, as a dataset. Nothing is read.
"""
function Base.view(ds::Dataset, rows::Selection)
    chosen = checked_rows(ds, rows)
    return with_python(() -> derive(core(ds).select(int_numpy(chosen)), ds))::Dataset
end

Base.view(ds::Dataset, row::Integer) = view(ds, [row])

"`ds.iter(batch_size)`: batches in row order."
function batches(ds::Dataset, size; drop_last_batch::Bool = false)
    check_batch_size(size)
    stop = length(ds) - (drop_last_batch ? length(ds) % size : 0)
    return (ds[rows] for rows in Iterators.partition(1:stop, size))
end

check_batch_size(size) = size isa Integer && size >= 1 || throw(ArgumentError("batch_size must be at least 1, not $size"))

function add_column(ds::Dataset, name, column; kwargs...)
    return with_arguments() do
        stored = call(bridge().add_column, (ds, name, stored_column(string(name), column)), kwargs)
        derive(stored, ds)
    end::Dataset
end
