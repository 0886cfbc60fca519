# One pass over a loader: steps from Python's schedule, out to the runner and back in order.

"Consecutive steps, as `hfbridge.loader.schedule.Steps` has them."
struct Steps
    plan::Plan
    rows::Vector{Int}
    draws::Union{Nothing,Draws}
    ends::Vector{Int}
    first_batch::Int
    repeats::Int
end

mutable struct Pass
    const number::Int
    const job::Job
    const key::UInt64
    const upcoming::Py
    const counter::Py         # the schedule's place,
    const place::Vector{Int}  # and the same memory here
    const pending::Vector{Pair{Int,Any}}  # each step's place and ticket
    steps::Union{Nothing,Steps}
    step::Int  # how many of the `steps` have gone out
    planned::Bool
end

function Pass(@nospecialize(loader::Loader))
    loader.began = loader.ended = time_ns()
    (; dataset, schedule) = loader
    skips, keeps_empty = loader.max_skipped !== nothing, loader.world_size > 1
    job = Job(handle(dataset).transform, loader.batch_type, loader.transform, loader.random_transform, skips, keeps_empty)
    loader.passes += 1
    loader.skipped, loader.batches, loader.waited = RowError[], 0, 0
    prepare!(loader.runner, job, dataset, loader.ahead)
    return with_python() do
        upcoming, counter = pygetattr(schedule, "begin")(), schedule.place
        key = parse(UInt64, as_string(schedule.transform_key()))
        Pass(loader.passes, job, key, upcoming, counter, from_numpy(counter), Pair{Int,Any}[], nothing, 0, false)
    end::Pass
end

function next_steps(@nospecialize(loader::Loader), pass::Pass)
    return advance(pass.upcoming, loader.dataset) do steps
        known = loader.dataset isa Dataset ? plan(loader.dataset) : nothing
        if known === nothing || !pyis(known.view, steps.view)
            known = Plan(steps.view, bridge().transforms_of(core(loader.dataset)))
            # The blocks of a stream must decide their form in order, whichever is read first.
            known.native && steps.view.outputs
        end
        draws = isnone(steps.draws) ? nothing : Draws(parse(UInt64, as_string(steps.draws.key)), int_vector(steps.draws.places))
        Steps(known, int_vector(steps.rows), draws, int_vector(steps.ends), as_int(steps.first_batch), as_int(steps.repeats))
    end::Union{Nothing,Steps}
end

function submit_next!(@nospecialize(loader::Loader), pass::Pass)
    if pass.steps === nothing || pass.step == length(pass.steps.ends)
        pass.steps, pass.step = nothing, 0
        try
            pass.steps = next_steps(loader, pass)
        catch e
            e isa InterruptException && rethrow()
            push!(pass.pending, 0 => Failure(e))  # raised in its turn, after the batches before it
        end
    end
    steps, size, k = pass.steps, loader.batchsize, pass.step
    steps === nothing && return pass.planned = true
    own = k*size+1:min((k + 1) * size, length(steps.rows))
    number, repeats = steps.first_batch + k * loader.world_size, k + 1 == length(steps.ends) ? steps.repeats : 0
    step = Step(steps.rows[own], part(steps.draws, own), number, steps.ends[k+1], repeats)
    push!(pass.pending, step.place => submit(loader.runner, pass.job, steps.plan, step, pass.key))
    pass.step += 1
end

# Only this is compiled for each type of batch. As one inlined method, it leaves the caller's loops tight.
@inline function Base.iterate(loader::Loader{T}, pass::Pass = Pass(loader)) where {T}
    batch = next_batch(loader, pass)
    return batch === nothing ? nothing : (batch.value::T, pass)
end

function next_batch(@nospecialize(loader::Loader), pass::Pass)::Union{Nothing,Some{Any}}
    asked = loader.batches == 0 ? loader.began : time_ns()  # the first batch waits for the planning too
    if loader.runner isa Workers && pass.number != loader.passes
        error("this pass is over: a Loader with workers serves one pass at a time")
    end
    batch = nothing
    while batch === nothing
        while !pass.planned && length(pass.pending) <= loader.ahead
            submit_next!(loader, pass)
        end
        if isempty(pass.pending)
            with_python(() -> loader.schedule.finish(pass.counter))
            break
        end
        place, ticket = popfirst!(pass.pending)
        outcome = value_or_throw(ticket isa Failure ? ticket : redeem(loader.runner, ticket))::Outcome
        isempty(outcome.skipped) || note_skipped!(loader, outcome.skipped)
        pass.place[1], batch, loader.repeats = place, outcome.batch, outcome.repeats
    end
    loader.ended = time_ns()
    loader.waited += loader.ended - asked
    batch === nothing && return nothing
    loader.batches += 1
    return batch
end

function note_skipped!(@nospecialize(loader::Loader), errors::Vector{RowError})
    isempty(loader.skipped) && @warn "Skipping bad rows (see loader.skipped); the first: $(first(errors).msg)"
    length(append!(loader.skipped, errors)) <= loader.max_skipped && return
    (; msg, column, row, file) = last(errors)
    msg = "more than max_skipped = $(loader.max_skipped) bad rows in one pass; the last: $msg"
    throw(RowError(msg, column, row, file))
end
