# From one step of Python's schedule to its batch.

struct Step
    rows::Vector{Int}
    number::Int    # of the batch, counted over all ranks
    place::Int     # in the epoch, once this batch is received
end

"All that turns a step into a batch, apart from the data. It is the same on any thread or worker."
struct Job
    format::Any  # the dataset's own transform
    transform::Any
    random_transform::Any
    skips::Bool
    keeps_empty::Bool  # ranks must take equal numbers of steps
end

struct Outcome
    batch::Union{Nothing,Some{Any}}  # nothing, if no row was good
    skipped::Vector{RowError}
end

const NO_ERRORS = RowError[]

function run_job(job::Job, plan::Plan, step::Step, key::UInt64)
    batch, kept, skipped = job.skips ? read_skipping(job, plan, step.rows) :
                           (read_batch(plan, job.format, step.rows), length(step.rows), NO_ERRORS)
    kept == 0 && !job.keeps_empty && return Outcome(nothing, skipped)
    finish() = transformed(job, batch, key, step.number)
    return Outcome(Some{Any}(batch isa Py ? with_python(finish) : finish()), skipped)
end

function transformed(job::Job, @nospecialize(batch), key::UInt64, number::Int)
    batch = job.transform(batch)
    return job.random_transform === nothing ? batch : job.random_transform(batch, Xoshiro(UInt128(key) << 64 + number))
end

"The batch of the good rows, their number, and an error for each bad one."
function read_skipping(job::Job, plan::Plan, rows::Vector{Int})
    skipped = RowError[]
    while true
        try
            isempty(rows) && !job.keeps_empty && return nothing, 0, skipped
            return read_batch(plan, job.format, rows), length(rows), skipped
        catch e
            e isa RowError || rethrow()
            bad = e.row - 1 - with_python(() -> as_int(plan.view.source.first_row))
            bad in rows || rethrow()  # from a transform that reads another dataset
            push!(skipped, e)
            rows = filter(!=(bad), rows)
        end
    end
end
