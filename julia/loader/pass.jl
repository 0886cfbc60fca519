# One pass over a loader: requests from Python's schedule, out to the runner and back in order.
# `hfbridge.loader.epochs` keeps the books.

"Consecutive steps, as Python's `Stretch` has them. Each step is a column of `steps`."
struct Stretch
    plan::Plan
    rows::Vector{Int}
    draws::Union{Nothing,Draws}
    steps::Matrix{Int}
end

mutable struct Pass
    const number::Int
    const runner::Runner
    const ahead::Int
    const job::Job
    const key::UInt64
    const core::Py            # Python's `Pass`,
    const place::Vector{Int}  # and the memory of its `place`
    const pending::Vector{Pair{Int,Any}}  # each step's place and ticket
    const skipped::Vector{RowError}
    const began::UInt64
    waited::UInt64
    batches::Int
    stretch::Union{Nothing,Stretch}
    sent::Int  # how many steps of the `stretch` have gone out
    planned::Bool
    lent::Vector{Array}  # the spares that the consumer's batch is in
end

runner_of(@nospecialize(loader::Loader)) = loader.runner isa Reusing ? loader.runner.runner : loader.runner

function Pass(@nospecialize(loader::Loader), runner::Runner = runner_of(loader), ahead::Int = loader.ahead)
    began, dataset = time_ns(), loader.dataset
    skips, keeps_empty = loader.max_skipped !== nothing, loader.world_size > 1
    spares = loader.runner isa Reusing ? loader.runner.spares : nothing
    job = Job(handle(dataset).transform, loader.batch_type, loader.transform, loader.random_transform, skips, keeps_empty, spares)
    loader.passes += 1
    prepare!(runner, job, dataset, ahead)
    pass = with_python() do
        core = pygetattr(loader.epochs, "begin")()
        core.schedule.always_draws = has_transforms(job)  # they may read other datasets
        key = parse(UInt64, as_string(core.transform_key))
        Pass(loader.passes, runner, ahead, job, key, core, from_numpy(core.place), Pair{Int,Any}[], RowError[], began, 0, 0, nothing, 0, false, NO_ARRAYS)
    end::Pass
    report!(loader, pass, began)
    return pass
end

"Let `loader.skipped` and `stats` tell of this pass."
function report!(@nospecialize(loader::Loader), pass::Pass, now::UInt64)
    loader.skipped, loader.batches, loader.waited = pass.skipped, pass.batches, pass.waited
    loader.began, loader.ended = pass.began, now
    return nothing
end

function next_stretch(@nospecialize(loader::Loader), pass::Pass)
    return advance(with_python(() -> pass.core.stretches), loader.dataset) do stretch
        known = loader.dataset isa Dataset ? plan(loader.dataset) : nothing
        if known === nothing || !pyis(known.view, stretch.view)
            known = Plan(stretch.view, bridge().transforms_of(core(loader.dataset)))
            # Build the readers here, so that a stream's blocks are typed in reading order.
            known.native && stretch.view.outputs
        end
        draws = isnone(stretch.draws) ? nothing : Draws(parse(UInt64, as_string(stretch.draws.key)), int_vector(stretch.draws.places))
        Stretch(known, int_vector(stretch.rows), draws, reshape(int_vector(stretch.steps.ravel()), 5, :))
    end::Union{Nothing,Stretch}
end

function submit_next!(@nospecialize(loader::Loader), pass::Pass)
    if pass.stretch === nothing || pass.sent == size(pass.stretch.steps, 2)
        pass.stretch, pass.sent = nothing, 0
        try
            pass.stretch = next_stretch(loader, pass)
        catch e
            e isa InterruptException && rethrow()
            push!(pass.pending, 0 => Failure(e))  # raised in its turn, after the batches before it
        end
    end
    (stretch = pass.stretch) === nothing && return pass.planned = true
    start, stop, number, place, repeats = @view stretch.steps[:, pass.sent+=1]
    request = Request(stretch.rows[start+1:stop], part(stretch.draws, start+1:stop), number, repeats)
    push!(pass.pending, place => submit(pass.runner, pass.job, stretch.plan, request, pass.key))
end

# Only this is compiled for each type of batch. As one inlined method, it leaves the caller's loops tight.
@inline function Base.iterate(loader::Loader{T}, pass::Pass = Pass(loader)) where {T}
    batch = next_batch(loader, pass)
    return batch === nothing ? nothing : (batch.value::T, pass)
end

# Julia does not say when a loop has ended, but this one is known to end at once.
Base.first(loader::Loader) = first_of(loader, iterate(loader))

function first_of(loader::Loader, next)
    next === nothing && throw(ArgumentError("the Loader has no batch"))
    leave(loader, next[2])
    return next[1]
end

leave(@nospecialize(loader::Loader), pass::Pass) = (with_python(() -> loader.epochs.leave(pass.core)); nothing)

function next_batch(@nospecialize(loader::Loader), pass::Pass)::Union{Nothing,Some{Any}}
    alive(pass.core)
    asked = pass.batches == 0 ? pass.began : time_ns()  # the first batch waits for the planning too
    if loader.runner isa Workers && pass.number != loader.passes
        error("this pass is over: a Loader with workers serves one pass at a time")
    end
    batch = nothing
    while batch === nothing
        isempty(pass.lent) || give_back!(pass.job.spares, pass.lent, pass.ahead + 2)
        pass.lent = NO_ARRAYS
        while !pass.planned && length(pass.pending) <= pass.ahead
            submit_next!(loader, pass)
        end
        if isempty(pass.pending)
            with_python(() -> loader.epochs.finish(pass.core))
            break
        end
        place, ticket = popfirst!(pass.pending)
        outcome = value_or_throw(ticket isa Failure ? ticket : redeem(pass.runner, ticket))::Outcome
        pass.place[2] == 0 && with_python(() -> loader.epochs.follow(pass.core))
        isempty(outcome.skipped) || skip!(pass, outcome.skipped, loader.max_skipped)
        pass.place[1], batch, loader.repeats, pass.lent = place, outcome.batch, outcome.repeats, outcome.lent
    end
    now = time_ns()
    pass.waited += now - asked
    pass.batches += batch !== nothing
    report!(loader, pass, now)
    return batch
end

function skip!(pass::Pass, errors::Vector{RowError}, limit::Int)
    append!(pass.skipped, errors)
    warning, message = with_python(() -> map(as_string_or_none, pass.core.skip(pylist([e.msg for e in errors]), limit)))
    warning === nothing || @warn warning
    (; column, row, file) = last(errors)
    message === nothing || throw(RowError(message, column, row, file))
end
