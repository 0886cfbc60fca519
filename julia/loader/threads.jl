"""
Where a loader's jobs run.

| method                                  | required | meaning                                  |
|:----------------------------------------|:---------|:-----------------------------------------|
| `submit(runner, job, plan, request, key)`  | yes      | start a job, and give a ticket for it    |
| `redeem(runner, ticket)`                | yes      | wait for its `Outcome`, or its `Failure` |
| `prepare!(runner, job, dataset, ahead)` | no       | get ready for a pass                     |
| `another(runner)`                       | yes      | a new one like it, for a copied loader   |
| `close(runner)`                         | no       | free what it holds                       |
"""
abstract type Runner end

prepare!(::Runner, ::Job, ::SplitBase, ::Int) = nothing
Base.close(::Runner) = nothing

"Each job runs on the consumer's task, when its batch is asked for."
struct Serial <: Runner end

another(::Serial) = Serial()
submit(::Serial, job::Job, plan::Plan, request::Request, key::UInt64) = (job, plan, request, key)
redeem(::Serial, ticket) = run_job(ticket...)

"A task per job, so an abandoned pass leaves nothing waiting."
struct Threaded <: Runner
    turns::Base.Semaphore
end

another(runner::Threaded) = Threaded(Base.Semaphore(runner.turns.sem_size))

function submit(runner::Threaded, job::Job, plan::Plan, request::Request, key::UInt64)
    started = try_to_start(job, plan, request)
    return spawn(() -> Base.acquire(() -> run_job(job, plan, request, key, started), runner.turns))
end

# Interrupts wait until the batch is there: python/helpers.jl says why.
spawn(@nospecialize(f)) = disable_sigint(() -> Threads.@spawn disable_sigint(() -> value_or_failure(f, portable)))
awaited(task::Task) = disable_sigint(() -> fetch(task))

"The consumer's thread has Python now, and will be busy training while the job runs."
function try_to_start(job::Job, plan::Plan, request::Request)
    reads_natively(plan, job.format) || return nothing
    try
        started = start_batch(plan, request.rows, request.draws)
        return all(isnothing, started) ? nothing : started
    catch e
        e isa InterruptException && rethrow()
        return nothing  # the job meets the error again, in its turn
    end
end

redeem(::Threaded, task::Task) = awaited(task)

"With `buffer = true`: another runner, whose jobs write into these spares."
struct Reusing <: Runner
    runner::Runner
    spares::Spares
end

another(reusing::Reusing) = Reusing(another(reusing.runner), Spares())
