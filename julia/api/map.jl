# `map` and `filter` with Julia callbacks. `datasets` runs the verb; Julia reads the rows.

"A user's function, with the keywords that say how it is called."
struct Callback
    f::Any
    batched::Bool
    with_indices::Bool
    with_rank::Bool
    input_columns::Union{Nothing,Vector{String}}
    fn_kwargs::Vector{Pair{Symbol,Any}}
end

"What Python calls with each run of rows."
mutable struct Stepper <: Function
    const step::Any
    const callback::Callback
    plan::Union{Nothing,Plan}
end

function (s::Stepper)(view::Py, start::Int, index::Int, count::Int)
    s.plan !== nothing && pyis(s.plan.view, view) || (s.plan = Plan(view))
    return Base.invokelatest(s.step, s.callback, s.plan, collect(start:start+count-1), collect(index:index+count-1))
end

"""
    map(f, ds; batched = false, kwargs...)

Update each row with the `Dict` or `NamedTuple` that `f` returns; with `batched`, each batch. `f`
sees the stored values as Julia values, whatever the format and transform: in a `Dict`, or in the
`NamedTuple` format in a row that also has `row.x`. A stream is mapped
lazily, and a dictionary split by split. Keywords are those of `datasets`, and its indices count
from 0.

`f` runs in this process, also with `num_proc`. A result is reused only under a key that you give,
as `new_fingerprint` or `cache_file_name`.

```jldoctest
julia> map(row -> (; y = row["x"] / 2), Dataset((; x = [1, 2])))["y"][:]
2-element Vector{Float64}:
 0.5
 1.0
```
"""
Base.map(f, x::SplitBase; kwargs...) = run_verb("map", map_step, f, x; kwargs...)

"""
    filter(f, ds; batched = false, kwargs...)

Keep the rows for which `f` is true; with `batched`, `f` gives a `Bool` per row. It is called as
in [`map`](@ref).
"""
Base.filter(f, x::SplitBase; kwargs...) = run_verb("filter", filter_step, f, x; kwargs...)

Base.map(f, x::Splits; kwargs...) = each_split(map, f, x; kwargs...)
Base.filter(f, x::Splits; kwargs...) = each_split(filter, f, x; kwargs...)

function each_split(verb, f, x::Splits; cache_file_names = nothing, kwargs...)
    cache(name) = cache_file_names === nothing ? (;) : (; cache_file_name = cache_file_names[name])
    return typeof(x)([name => verb(f, split; cache(name)..., kwargs...) for (name, split) in x])
end

function run_verb(verb::String, step, @nospecialize(f), x::SplitBase; batched::Bool = false, with_indices::Bool = false,
    with_rank::Bool = false, input_columns = nothing, fn_kwargs = nothing, kwargs...)
    columns = input_columns === nothing ? nothing : String[string(name) for name in vcat(input_columns)]
    named = Pair{Symbol,Any}[Symbol(name) => value for (name, value) in pairs(something(fn_kwargs, (;)))]
    format = handle(x).transform
    stepper = Stepper(step, Callback(format isa Named && columns === nothing ? TakesNamed(f, format) : f, batched, with_indices, with_rank, columns, named), nothing)
    return with_callbacks(stepper) do
        derive(call(bridge().run_verb, (verb, x, stepper, batched, with_indices, columns), kwargs), x)
    end::typeof(x)
end

"What `f` sees: one dictionary of columns, or one for each row. They take values of any type."
function inputs(c::Callback, plan::Plan, rows::Vector{Int})
    c.batched && return [fill_dict!(Dict{String,Any}(), plan.names, gather_all(take, plan, rows))]
    return dict_rows(Dict{String,Any}, plan.names, gather_all(cells, plan, rows), length(rows))
end

function results(c::Callback, plan::Plan, given::Vector{Dict{String,Any}}, indices::Vector{Int})
    answers, f = Vector{Any}(undef, length(given)), c.f isa TakesNamed ? call_named(c.f, plan.names) : c.f
    for (i, input) in enumerate(given)
        args = c.input_columns === nothing ? Any[input] : Any[input[name] for name in c.input_columns]
        c.with_indices && push!(args, c.batched ? indices : indices[i])
        c.with_rank && push!(args, 0)
        answers[i] = isempty(c.fn_kwargs) ? f(args...) : f(args...; c.fn_kwargs...)
    end
    return answers
end

function filter_step(c::Callback, plan::Plan, rows::Vector{Int}, indices::Vector{Int})
    answers = results(c, plan, inputs(c, plan, rows), indices)
    keep = map(py2jl, c.batched ? vcat(py2jl(only(answers))) : answers)
    length(keep) == length(rows) ||
        throw(ArgumentError("filter's function gave $(length(keep)) answers for $(length(rows)) rows"))
    bad = findfirst(answer -> !(answer isa Bool), keep)
    bad === nothing ||
        throw(ArgumentError("filter's function gave $(repr(keep[bad])) for row $(indices[bad] + 1), not a Bool"))
    return to_numpy(Vector{Bool}(keep))
end

"The returned columns by name. One that is as it was read is `None`, and keeps its stored bytes."
function map_step(c::Callback, plan::Plan, rows::Vector{Int}, indices::Vector{Int})
    given = inputs(c, plan, rows)
    answers = results(c, plan, given, indices)
    updates, in_place = map(update_entries, answers), all(map(===, answers, given))
    dicts, stored = map(Dict, updates), pydict()
    for name in unique(first(entry) for update in updates for entry in update)
        column = findfirst(==(name), plan.names)
        # Read again, since `f` may have written into what it got.
        before = column === nothing ? nothing : gather(c.batched ? take : cells, plan, column, rows)
        after = c.batched ? only(dicts)[name] :
                Any[get(() -> before === nothing ? missing : before[i], dicts[i], name) for i in eachindex(rows)]
        if before === nothing || !unchanged(before, after)
            # No one Arrow type holds what a `Json` column does.
            is_json = pytruth(bridge().holds_json(plan.view.source.features.get(name)))
            stored[name] = is_json ? pytuple((to_python(after), 0)) : stored_column(name, after)
        elseif !in_place  # handing back the row itself is no wish to keep one of `remove_columns`
            stored[name] = nothing
        end
    end
    return stored
end

update_entries(::Nothing) = Pair{String,Any}[]
update_entries(update::Union{AbstractDict,NamedTuple}) = named_entries(update)

function update_entries(update::Py)
    isnone(update) && return update_entries(nothing)
    return Pair{String,Any}[name => py2jl(update[name]) for name in as_strings(update)]
end

function update_entries(update)
    throw(ArgumentError("map's function must return a Dict, a NamedTuple or nothing, not a $(typeof(update))"))
end

# Equal values of another type are a change: `Float32.(x)` must store floats.
unchanged(a, b) = typeof(a) === typeof(b) && isequal(a, b)

function unchanged(a::AbstractDict, b::AbstractDict)
    return length(a) == length(b) && all(haskey(b, k) && unchanged(v, b[k]) for (k, v) in a)
end

unchanged(a::AbstractArray, b::AbstractArray) = size(a) == size(b) && all(unchanged(x, y) for (x, y) in zip(a, b))
