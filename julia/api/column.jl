"""
    Column{T} <: AbstractVector{T}

One column of a dataset, as `ds["x"]` gives it. It is read when it is indexed, and `collect` reads
it in bulk.

```jldoctest
julia> column = Dataset((; x = [3, 1, 2]))["x"];

julia> column[2], sum(column), collect(column)
(1, 6, [3, 1, 2])
```
"""
struct Column{T} <: AbstractVector{T}
    plan::Plan
    transform::Any
    name::String
    index::Int  # among the plan's readers, or 0 if Python reads it
    core::Py    # of its dataset
end

function Base.getproperty(column::Column, name::Symbol)
    plan = getfield(column, :plan)
    (name === :plan || name === :py) && alive(plan.view, plan.process)
    name === :py || return getfield(column, name)
    return with_python(() -> getfield(column, :core).hf[getfield(column, :name)])::Py
end

Base.propertynames(::Column, ::Bool = false) = (:py,)

function Column(ds::Dataset, name::String)
    current, transform = plan(ds), handle(ds).transform
    transform isa Named && (transform = py2jl)
    index = findfirst(==(name), current.names)
    if index !== nothing && current.native && transform === py2jl
        current.has_leaders && with_python(() -> current.view.note_column(name))
        return Column{eltype(gather(cells, current, index, Int[]))}(current, transform, name, index, core(ds))
    end
    with_python(() -> core(ds)[name])  # refuses an unknown name
    return Column{transform === identity ? Py : Any}(current, transform, name, 0, core(ds))
end

Base.size(column::Column) = (column.plan.length,)
Base.IndexStyle(::Type{<:Column}) = IndexLinear()

function Base.getindex(column::Column{T}, row::Int) where {T}
    column.index == 0 && return only(column[[row]])
    return gather(cell, column.plan, column.index, checked_row(column, row))::T
end

function Base.getindex(column::Column, rows::Union{Colon,AbstractVector{<:Integer}})
    return read_cells(column, checked_rows(column, rows))
end

function read_cells(column::Column{T}, rows::Vector{Int}) where {T}
    column.index == 0 || return gather(cells, column.plan, column.index, rows)::Vector{T}
    return with_python() do
        bulk = column.transform === py2jl ? py2jl(column.plan.view.column(column.name, int_numpy(rows))) : nothing
        # In a dense batch a null row is a slice of `missing`, where its cell is one `missing`.
        whole = bulk isa Vector || bulk isa Array && !(Missing <: eltype(bulk))
        whole ? Vector{T}(slices(bulk)) : T[python_cell(column, row) for row in rows]
    end::Vector{T}
end

# A transform's entry of this name is the cell, as in a row. Without one, the stored value is.
function python_cell(column::Column, row::Int)
    (; plan, transform, name) = column
    transform === identity && return plan.view.cell(name, row)
    if transform !== py2jl
        made = read_row(plan, transform, row)
        made isa NamedTuple && haskey(made, Symbol(name)) && return made[Symbol(name)]
        (made isa AbstractDict || made isa Py && is_a(made, "collections.abc", "Mapping")) &&
            haskey(made, name) && return made[name]
    end
    return to_julia(plan.view.cell(name, row), missing)
end

"These rows as a batch has them: one array, where the cells have one size."
function stacked(column::Column, rows)
    column.index == 0 || return gather(take, column.plan, column.index, checked_rows(column, rows))
    found = column[rows]
    return !isempty(found) && all(x -> x isa Array && size(x) == size(found[1]), found) ? stack(found) : found
end

Base.collect(column::Column) = column[:]
Base.copy(column::Column) = column[:]
Base.deepcopy_internal(column::Column, ::IdDict) = column
Base.Array{T,1}(column::Column) where {T} = convert(Vector{T}, column[:])
