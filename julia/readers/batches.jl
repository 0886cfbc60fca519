# Whole rows and batches of a plan.

"""
The part of reading a batch that needs Python: a task for each column of images that are not simply
in the store, and the masks and boxes that follow them. The result has `nothing` for the others.
"""
function start_batch(plan::Plan, rows::Vector{Int}, draws::Union{Nothing,Draws})
    started = Vector{Any}(nothing, length(plan.names))
    plan.augmented && with_python() do
        own = draws === nothing ? fresh_draws(length(rows)) : draws
        for (name, entry) in plan.view.start(int_numpy(rows), python_draws(own), true).items()
            column = findfirst(==(as_string(name)), plan.names)
            r = reader(plan, column)
            started[column] = r isa Transformed ? ImageTask(r, entry) : Some(to_julia(entry, missing))
        end
    end
    for column in eachindex(started)
        if started[column] === nothing && reader(plan, column) isa Images
            started[column] = gather(task_if_unstored, plan, column, rows)
        end
    end
    return started
end

"The rest of it. With `here`, images are decoded on this thread."
function finish_batch(plan::Plan, @nospecialize(format), rows::Vector{Int}, started::Vector{Any}, here::Bool)
    columns = map(enumerate(started)) do (column, entry)
        entry isa ImageTask || return entry === nothing ? gather(take, plan, column, rows) : something(entry)
        in_python(outs) = bridge().finish_images(plan.view, plan.names[column], int_numpy(rows), entry.task, outs)
        return GC.@preserve plan finish(in_python, entry, here)
    end
    return assemble(format, plan.batch_dict, plan.names, collect(Any, columns))
end

function python_batch(plan::Plan, rows::Vector{Int}, draws::Union{Nothing,Draws})
    own = plan.augmented && draws === nothing ? fresh_draws(length(rows)) : draws
    batch = plan.view.batch(int_numpy(rows), python_draws(own))
    for f in plan.after
        batch = f(batch)
    end
    return batch
end

reads_natively(plan::Plan, @nospecialize(transform)) = plan.native && is_julia_format(transform)

function read_batch(plan::Plan, @nospecialize(transform), rows::Vector{Int}, draws::Union{Nothing,Draws} = nothing)
    # A deserialized transform is newer than the code that calls it.
    reads_natively(plan, transform) || return with_python(() -> Base.invokelatest(transform, python_batch(plan, rows, draws)))
    plan.augmented && return finish_batch(plan, transform, rows, start_batch(plan, rows, draws), false)
    return assemble(transform, plan.batch_dict, plan.names, gather_all(take, plan, rows))
end

function read_row(plan::Plan, @nospecialize(transform), row::Int)
    if reads_natively(plan, transform) && !plan.augmented
        return assemble(transform, plan.row_dict, plan.names, gather_all(cell, plan, row))
    end
    return with_python() do
        raw = transform === identity && pylen(plan.after) == 0
        raw ? plan.view.row(row) : observation(read_batch(plan, transform, [row]), 1, 1)
    end
end
