# From one step of Python's schedule to its batch.

"One batch to read."
struct Request
    rows::Vector{Int}
    draws::Union{Nothing,Draws}  # for each row, if the pipeline draws or a transform may
    number::Int    # of the batch, counted over all ranks
    repeats::Int   # the last of the rows that only fill up the epoch's last step
end

"A loader's `collate` and the `transform` after it, which together stand in the latter's place."
struct Collating{C,T}
    collate::C
    transform::T
end

after_collating(collate, transform) = Collating(collate, transform)
after_collating(::Nothing, transform) = transform
after_collating(stacks::Bool, transform) = stacks ? transform : Collating(identity, transform)  # as in MLUtils

applied(transform, batch, ::Int) = transform(batch)
applied(c::Collating, batch, count::Int) = c.transform(c.collate([observation(batch, row, count) for row in 1:count]))

"All that turns a request into a batch, apart from the data. It is the same on any thread or worker."
struct Job
    format::Any  # the dataset's own transform
    batch_type::Type  # of what that gives
    transform::Any
    random_transform::Any
    skips::Bool
    keeps_empty::Bool  # ranks must take equal numbers of steps
    spares::Union{Nothing,Spares}
end

has_transforms(job::Job) = job.transform !== identity || job.random_transform !== nothing

struct Outcome
    batch::Union{Nothing,Some{Any}}  # nothing, if no row was good
    skipped::Vector{RowError}
    repeats::Int  # those that were not skipped
    draws::Union{Nothing,Draws}  # of the good rows, until the transforms have run
    lent::Vector{Array}  # the job's spares that the batch is in
    rows::Int  # the number of good ones
end

with_batch(outcome::Outcome, @nospecialize(batch)) = Outcome(Some{Any}(batch), outcome.skipped, outcome.repeats, nothing, outcome.lent, outcome.rows)

const NO_ERRORS = RowError[]

"`started` is the request's `start_batch`, if it has one. Its images are then decoded on this thread."
function run_job(job::Job, plan::Plan, request::Request, key::UInt64, started::Union{Nothing,Vector{Any}} = nothing)
    return transformed(job, read_job(job, plan, request, started, true), plan, request, key)
end

function read_job(job::Job, plan::Plan, request::Request, started::Union{Nothing,Vector{Any}}, here::Bool)
    # A user's format may keep what it reads.
    spares = reads_natively(plan, job.format) ? job.spares : nothing
    (batch, kept, draws, skipped), lent = lending(() -> read_skipping(job, plan, request, started, here), spares)
    isempty(kept) && !job.keeps_empty && return Outcome(nothing, skipped, 0, nothing, lent, 0)
    repeats = count(in(kept), @view request.rows[end-request.repeats+1:end])
    return Outcome(Some{Any}(conformed(job.batch_type, batch)), skipped, repeats, draws, lent, length(kept))
end

function transformed(job::Job, outcome::Outcome, plan::Plan, request::Request, key::UInt64)
    (outcome.batch === nothing || !has_transforms(job)) && return outcome
    run() = drawing(outcome.draws, plan.has_leaders) do
        batch = applied(job.transform, outcome.batch.value, outcome.rows)
        job.random_transform === nothing ? batch : job.random_transform(batch, Xoshiro(UInt128(key) << 64 + request.number))
    end
    latest() = Base.invokelatest(run)  # a deserialized transform is newer than the code that calls it
    return with_batch(outcome, outcome.batch.value isa Py ? with_python(latest) : latest())
end

"The batch of the good rows, those rows and their draws, and an error for each bad one that the job skips."
function read_skipping(job::Job, plan::Plan, request::Request, started::Union{Nothing,Vector{Any}}, here::Bool)
    (; rows, draws), skipped = request, NO_ERRORS
    while true
        try
            isempty(rows) && !job.keeps_empty && return nothing, rows, draws, skipped
            batch = started === nothing ? read_batch(plan, job.format, rows, draws) : finish_batch(plan, job.format, rows, started, here)
            return batch, rows, draws, skipped
        catch e
            e isa RowError && job.skips || rethrow()
            good = rows .!= e.row - 1 - with_python(() -> as_int(plan.view.source.first_row))
            all(good) && rethrow()  # from a transform that reads another dataset
            rows, draws, skipped, started = rows[good], part(draws, good), [skipped; e], nothing
        end
    end
end
