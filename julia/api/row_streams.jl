# A stream of any Julia iterator over rows.
#
# Streams and loaders look at the first rows before a pass, to find types and to recognize the data.
# Going through an iterator may use it up, and that cannot always be told. So the rows that were
# looked at are kept, and the first pass goes on where the looks have stopped.

const LOOKS = Threads.Atomic{Int}(0)

"`f()`, which only looks at the first rows of streams."
function looking(f)
    Threads.atomic_add!(LOOKS, 1)
    try
        return f()
    finally
        Threads.atomic_sub!(LOOKS, 1)
    end
end

"Whether going through it surely uses it up, as with a `Channel`, `eachline`, or a generator over one."
function is_used_up(x)
    (x isa Union{AbstractChannel,Iterators.Stateful} || Base.isdone(x) !== missing) && return true
    wraps = x isa Union{Tuple,Base.Generator} || parentmodule(typeof(x)) === Iterators
    return wraps && any(i -> is_used_up(getfield(x, i)), 1:nfields(x))
end

"An iterator that goes on from where it last stopped."
mutable struct Resumed
    const rows::Any
    state::Union{Nothing,Tuple}
    count::Int
end

Resumed(rows) = Resumed(rows, (), 0)

function Base.iterate(resumed::Resumed, _ = nothing)
    next = resumed.state === nothing ? nothing : iterate(resumed.rows, resumed.state...)
    resumed.state = next === nothing ? nothing : (last(next),)
    return next === nothing ? nothing : (resumed.count += 1; (first(next), nothing))
end

"The first run through an iterator, with its first rows."
mutable struct FirstRun
    const rest::Resumed
    const head::Vector{Any}
    const least::Int  # of the rows that are kept, also without a look
    has_pass::Bool
end

FirstRun(rows) = FirstRun(Resumed(rows), Any[], is_used_up(rows) ? 4096 : 128, false)

function Base.iterate(run::FirstRun, number::Int = 1)
    number <= length(run.head) && return deepcopy(run.head[number]), number + 1
    number == run.rest.count + 1 || refuse_used_up()
    (next = iterate(run.rest)) === nothing && return nothing
    keeps = number == length(run.head) + 1 && (number <= run.least || LOOKS[] > 0)
    keeps && push!(run.head, first(next) isa Union{NamedTuple,Dict} ? snapshot(first(next)) : deepcopy(first(next)))
    return first(next), number + 1
end

function refuse_used_up()
    throw(ArgumentError("this stream's iterator is used up. For several passes, give IterableDataset a function that makes a new one"))
end

"What Python calls to begin a pass or a look. It gives a function that returns each block's columns, and then `None`."
mutable struct RowSource <: Function
    const make::Any
    run::Union{Nothing,FirstRun}
end

function (source::RowSource)()
    rows = Resumed(Base.invokelatest(rows_of, source))
    return () -> Base.invokelatest(next_block!, rows)
end

function rows_of(source::RowSource)
    rows, run, is_look = checked_iterator(source.make()), source.run, LOOKS[] > 0
    (run === nothing || run.rest.rows !== rows) && (run = source.run = FirstRun(rows))
    if !run.has_pass
        run.has_pass = !is_look
        return run
    end
    is_used_up(rows) && return is_look || run.rest.count <= length(run.head) ? run : refuse_used_up()
    return is_look ? Iterators.flatten((copy(run.head), Iterators.drop(rows, length(run.head)))) : rows
end

function next_block!(rows::Resumed)
    before = rows.count
    # Small at first, so that a look at one row does not wait for many.
    columns = columns_of_rows(Iterators.take(rows, clamp(before, 32, 1024)), before + 1)
    return rows.count == before ? nothing : stored_columns(columns, true)
end

function stream_of_rows(rows; features = nothing)
    source = RowSource(rows isa Function ? rows : Returns(checked_iterator(rows)), nothing)
    is_endless = !(rows isa Function) && Base.IteratorSize(rows) isa Base.IsInfinite
    return looking(() -> with_callbacks(() -> make(_ -> bridge().stream_of, (source, features, is_endless), ()), source))::IterableDataset
end
