# Whole rows and batches of a plan.

"Call it on the reader's own task, whose generator or loader it follows, and not inside `with_python`."
own_draws(plan::Plan, count::Int, draws) = !plan.has_leaders ? nothing : draws === nothing ? fresh_draws(count) : draws

"""
The part of reading a batch that needs Python. For each column it gives unfinished work, `Some` of
its finished batch, or `nothing` if Julia can gather that by itself.
"""
function start_batch(plan::Plan, rows::Vector{Int}, draws::Union{Nothing,Draws})
    started = Vector{Any}(nothing, length(plan.names))
    own = own_draws(plan, length(rows), draws)
    plan.has_leaders && with_python() do
        for (name, entry) in plan.view.start(int_numpy(rows), python_draws(own)).items()
            column = findfirst(==(as_string(name)), plan.names)
            started[column] = from_started(work -> bridge().finished(plan.view, name, int_numpy(rows), work), entry)
        end
    end
    for column in eachindex(started)
        started[column] === nothing && (started[column] = gather(start, plan, column, rows))
    end
    return started
end

"The rest of it. With `here`, the work is done on this thread."
function finish_batch(plan::Plan, @nospecialize(format), rows::Vector{Int}, started::Vector{Any}, here::Bool)
    columns = map(enumerate(started)) do (column, entry)
        entry === nothing && return gather(take, plan, column, rows)
        entry isa Some && return something(entry)
        in_python(work, outs) = bridge().finish_into(plan.view, plan.names[column], int_numpy(rows), work, outs)
        return GC.@preserve plan finish(in_python, entry, here)
    end
    return assemble(format, plan.batch_dict, plan.names, collect(Any, columns))
end

function python_batch(plan::Plan, rows::Vector{Int}, draws::Union{Nothing,Draws})
    batch = plan.view.batch(int_numpy(rows), python_draws(draws))
    for f in plan.after
        batch = f(batch)
    end
    return batch
end

reads_natively(plan::Plan, @nospecialize(transform)) = plan.native && is_julia_format(transform)

function read_batch(plan::Plan, @nospecialize(transform), rows::Vector{Int}, draws::Union{Nothing,Draws} = nothing)
    own = own_draws(plan, length(rows), draws)
    # A deserialized transform is newer than the code that calls it.
    reads_natively(plan, transform) || return with_python(() -> Base.invokelatest(transform, python_batch(plan, rows, own)))
    plan.has_leaders && return finish_batch(plan, transform, rows, start_batch(plan, rows, own), false)
    return assemble(transform, plan.batch_dict, plan.names, gather_all(take, plan, rows))
end

function read_row(plan::Plan, @nospecialize(transform), row::Int)
    if reads_natively(plan, transform) && !plan.has_leaders
        return assemble(transform, plan.row_dict, plan.names, gather_all(cell, plan, row))
    end
    draws = own_draws(plan, 1, nothing)
    return with_python() do
        raw = transform === identity && pylen(plan.after) == 0
        raw ? plan.view.row(row) : observation(read_batch(plan, transform, [row], draws), 1, 1)
    end
end
