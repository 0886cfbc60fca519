# From one step of Python's schedule to its batch.

"One batch to read."
struct Request
    rows::Vector{Int}
    draws::Union{Nothing,Draws}  # for each row, if the pipeline draws
    number::Int    # of the batch, counted over all ranks
    repeats::Int   # the last of the rows that only fill up the epoch's last step
end

"All that turns a request into a batch, apart from the data. It is the same on any thread or worker."
struct Job
    format::Any  # the dataset's own transform
    batch_type::Type  # of what that gives
    transform::Any
    random_transform::Any
    skips::Bool
    keeps_empty::Bool  # ranks must take equal numbers of steps
end

struct Outcome
    batch::Union{Nothing,Some{Any}}  # nothing, if no row was good
    skipped::Vector{RowError}
    repeats::Int  # those that were not skipped
end

const NO_ERRORS = RowError[]

"`started` is the request's `start_batch`, if it has one. Its images are then decoded on this thread."
function run_job(job::Job, plan::Plan, request::Request, key::UInt64, started::Union{Nothing,Vector{Any}} = nothing)
    batch, kept, skipped = read_skipping(job, plan, request, started)
    isempty(kept) && !job.keeps_empty && return Outcome(nothing, skipped, 0)
    repeats = count(in(kept), @view request.rows[end-request.repeats+1:end])
    finish() = transformed(job, conformed(job.batch_type, batch), key, request.number)
    return Outcome(Some{Any}(batch isa Py ? with_python(finish) : finish()), skipped, repeats)
end

function transformed(job::Job, @nospecialize(batch), key::UInt64, number::Int)
    batch = job.transform(batch)
    return job.random_transform === nothing ? batch : job.random_transform(batch, Xoshiro(UInt128(key) << 64 + number))
end

"The batch of the good rows, those rows, and an error for each bad one that the job skips."
function read_skipping(job::Job, plan::Plan, request::Request, started::Union{Nothing,Vector{Any}})
    (; rows, draws), skipped = request, NO_ERRORS
    while true
        try
            isempty(rows) && !job.keeps_empty && return nothing, rows, skipped
            batch = started === nothing ? read_batch(plan, job.format, rows, draws) : finish_batch(plan, job.format, rows, started, true)
            return batch, rows, skipped
        catch e
            e isa RowError && job.skips || rethrow()
            good = rows .!= e.row - 1 - with_python(() -> as_int(plan.view.source.first_row))
            all(good) && rethrow()  # from a transform that reads another dataset
            rows, draws, skipped, started = rows[good], part(draws, good), [skipped; e], nothing
        end
    end
end

part(draws::Draws, some) = Draws(draws.key, draws.places[some])
part(::Nothing, _) = nothing
