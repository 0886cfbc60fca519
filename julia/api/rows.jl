# Datasets and streams of any Julia iterator over rows.

function checked_iterator(x)
    x isa Union{AbstractString,Number} || !applicable(iterate, x) || return x
    throw(ArgumentError("a dataset is made from a NamedTuple, a Dict, a Tables.jl table, an iterator over rows " *
                        "or a datasets.Dataset, not from a $(typeof(x))"))
end

function row_entries(row, number::Int)
    ispy(row) && (row = py2jl(row))
    row isa Dict && return sort!(named_entries(row); by = first)  # it has no order to keep
    row isa Union{AbstractDict,NamedTuple} && return named_entries(row)
    names = row isa Union{Number,AbstractString,AbstractArray,Tuple,Pair,Dated} ? () : propertynames(row)
    isempty(names) && throw(ArgumentError("row $number is a $(typeof(row)), where a NamedTuple, a Dict or a struct was expected"))
    return Pair{String,Any}[string(name) => getproperty(row, name) for name in names]
end

"The columns of rows that count from `number`. A cell that a row lacks is `missing`."
function columns_of_rows(rows, number::Int)
    names, columns, count = String[], Dict{String,Vector{Any}}(), 0
    for row in rows
        for (name, value) in row_entries(row, number + count)
            column = get!(() -> (push!(names, name); Any[]), columns, name)
            push!(filled!(column, count), value isa Array ? copy(value) : value)  # an iterator may reuse its array
        end
        count += 1
    end
    return Pair{String,Any}[name => filled!(columns[name], count) for name in names]
end

filled!(column::Vector{Any}, count::Int) = append!(column, Iterators.repeated(missing, count - length(column)))

"Whether going through it uses it up, as with a `Channel`, `eachline`, or a generator over one."
function is_used_up(x)
    (x isa Union{AbstractChannel,Iterators.Stateful} || Base.isdone(x) !== missing) && return true
    wraps = x isa Union{Tuple,Base.Generator} || parentmodule(typeof(x)) === Iterators
    return wraps && any(i -> is_used_up(getfield(x, i)), 1:nfields(x))
end

"An iterator that runs only once. Its first rows are kept, since streams and loaders look at those."
mutable struct Replayed
    const source::Any
    const rest::Iterators.Stateful
    const head::Vector{Any}
    taken::Int
end

const REPLAYED_ROWS = 4096

function Base.iterate(rows::Replayed, number::Int = 1)
    number <= length(rows.head) && return deepcopy(rows.head[number]), number + 1
    number == rows.taken + 1 || throw(ArgumentError("this stream's iterator is used up. For several passes, give " *
                                                    "IterableDataset a function that makes a new one"))
    (next = iterate(rows.rest)) === nothing && return nothing
    (rows.taken += 1) <= REPLAYED_ROWS ? push!(rows.head, deepcopy(first(next))) : empty!(rows.head)
    return first(next), number + 1
end

"What Python calls to begin a pass. It gives a function that returns each block's columns, and then `None`."
mutable struct RowSource <: Function
    const make::Any
    replayed::Union{Nothing,Replayed}
end

function (source::RowSource)()
    blocks = Blocks(Base.invokelatest(rows_of, source), (), 0)
    return () -> Base.invokelatest(next_block!, blocks)
end

"One pass over the rows. As an iterator, it goes on from where it last stopped."
mutable struct Blocks
    const rows::Any
    state::Union{Nothing,Tuple}
    count::Int
end

function Base.iterate(blocks::Blocks, _ = nothing)
    next = blocks.state === nothing ? nothing : iterate(blocks.rows, blocks.state...)
    blocks.state = next === nothing ? nothing : (last(next),)
    return next === nothing ? nothing : (blocks.count += 1; (first(next), nothing))
end

function next_block!(blocks::Blocks)
    before = blocks.count
    # Small at first, so that a look at one row does not wait for many.
    columns = columns_of_rows(Iterators.take(blocks, clamp(before, 32, 1024)), before + 1)
    return blocks.count == before ? nothing : stored_columns(columns)
end

function rows_of(source::RowSource)
    rows = checked_iterator(source.make())
    source.replayed !== nothing && source.replayed.source === rows && return source.replayed
    return is_used_up(rows) ? (source.replayed = Replayed(rows, Iterators.Stateful(rows), Any[], 0)) : rows
end

function stream_of_rows(rows; features = nothing)
    source = RowSource(rows isa Function ? rows : Returns(checked_iterator(rows)), nothing)
    is_endless = !(rows isa Function) && Base.IteratorSize(rows) isa Base.IsInfinite
    return with_callbacks(() -> make(_ -> bridge().stream_of, (source, features, is_endless), ()), source)::IterableDataset
end

rows_from(generator, gen_kwargs) = () -> generator(; (Symbol(name) => value for (name, value) in pairs(something(gen_kwargs, (;))))...)

function from_list(rows; kwargs...)
    ispy(rows) && return make(core -> core.Dataset.from_list, (with_python(() -> pylist(rows)),), kwargs)::Dataset
    return from_dict(rows; kwargs...)
end

from_generator(generator; gen_kwargs = nothing, kwargs...) = from_list(rows_from(generator, gen_kwargs)(); kwargs...)

stream_from_generator(generator; gen_kwargs = nothing, kwargs...) = stream_of_rows(rows_from(generator, gen_kwargs); kwargs...)
