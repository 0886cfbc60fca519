# A loader's own Distributed processes. Distributed starts them and sends their job and dataset.
# Steps and batches go through mailboxes.

struct Worker
    id::Int
    process::Base.Process
    link::Link
end

mutable struct Workers <: Runner
    const count::Int
    const team::Vector{Worker}
    submitted::Int
    code::Vector{UInt8}  # the job that the workers have
    objects::Dict{UInt64,Any}
    plan::Union{Nothing,Plan}  # that of the dataset that they have

    function Workers(count::Int)
        Distributed.myid() == 1 ||
            throw(ArgumentError("only process 1 can start workers; on the others use parallel = true"))
        workers = new(count, Worker[], 0, UInt8[], Dict{UInt64,Any}(), nothing)
        return finalizer(w -> isempty(w.team) || schedule_on(1, Task(() -> close(w))), workers)
    end
end

another(workers::Workers) = Workers(workers.count)

# Processes cannot be saved, so a deserialized loader starts its own.
struct NewWorkers end

Serialization.serialize(s::AbstractSerializer, workers::Workers) = write_as(s, NewWorkers, workers.count)
Serialization.deserialize(s::AbstractSerializer, ::Type{NewWorkers}) = Workers(deserialize(s))

# Distributed is not safe to call from several threads.
on_first_thread(@nospecialize(f)) = run_on(f, 1)

function prepare!(workers::Workers, job::Job, dataset::SplitBase, ahead::Int)
    for (; link) in workers.team  # the replies that an abandoned pass left
        while link.received < link.sent && unless_gone(() -> receive(link)) !== nothing
        end
    end
    workers.submitted = 0
    all(w -> process_running(w.process) && w.link.received == w.link.sent, workers.team) || close(workers)
    objects = Dict{UInt64,Any}()
    shipment = ship(job, objects)
    isempty(workers.team) && on_first_thread(() -> start!(workers, cld(ahead + 1, workers.count)))
    if shipment.bytes != workers.code  # the first pass, or the script has changed something
        ask_all(workers, take_job, shipment)
        workers.code, workers.objects = shipment.bytes, objects
    end
    if dataset isa Dataset && plan(dataset) !== workers.plan
        ask_all(workers, take_dataset, Pickled(core(dataset)))
        workers.plan = plan(dataset)
    end
end

function start!(workers::Workers, mailboxes::Int)
    python = with_python(() -> as_string(pyimport("sys").executable))
    env = ["JULIA_PYTHONCALL_EXE" => python, "JULIA_CONDAPKG_BACKEND" => "Null", "HFBRIDGE_THREADS" => "1"]
    project = something(Base.active_project(), "")
    ids = Distributed.addprocs(workers.count; env, exeflags = `--project=$project --threads=1 --startup-file=no`)
    try
        append!(workers.team, asyncmap(ids) do id
            Distributed.remotecall_fetch(Core.eval, id, Main, :(Base.require($(Base.PkgId(@__MODULE__))); nothing))
            link = offer_link((socket, paths) -> Distributed.remotecall_fetch(take_steps, id, socket, paths), mailboxes)
            Worker(id, Distributed.worker_from_id(id).config.process, link)
        end)
    catch
        Distributed.rmprocs(ids)
        rethrow()
    end
end

function Base.close(workers::Workers)
    team = splice!(workers.team, eachindex(workers.team))
    workers.code, workers.plan = UInt8[], nothing
    foreach(worker -> close(worker.link), team)
    alive = Int[worker.id for worker in team if process_running(worker.process)]
    isempty(alive) || on_first_thread(() -> Distributed.rmprocs(alive))
    foreach(worker -> wait(worker.process), team)
end

"The error for a worker that does not answer, if that is because it has ended."
function fate(worker::Worker, otherwise)
    timedwait(() -> process_exited(worker.process), 10) === :ok || return otherwise
    (; exitcode, termsignal) = worker.process
    how = termsignal > 0 ? "was killed by signal $termsignal" : "exited with status $exitcode"
    return ErrorException("the loader's worker $(worker.id) $how")
end

function ask_all(workers::Workers, f, args...)
    replies = map(workers.team) do worker
        describe(e) = e isa Distributed.RemoteException ? e.captured.ex : fate(worker, e)
        start_on(() -> value_or_failure(() -> Distributed.remotecall_fetch(f, worker.id, args...), describe), 1)
    end
    return foreach(value_or_throw, disable_sigint(() -> map(take!, replies)))
end

function submit(workers::Workers, ::Job, plan::Plan, request::Request, key::UInt64)
    worker, excerpt, io = workers.team[mod1(workers.submitted += 1, end)], nothing, IOBuffer()
    if workers.plan === nothing  # a stream, whose rows go with the step
        excerpt = Pickled(with_python(() -> pytuple((plan.view.excerpt(int_numpy(request.rows)), plan.after))))
        request = Request(collect(0:length(request.rows)-1), request.draws, request.number, request.repeats)
    end
    serialize(io, (request, key, excerpt))
    unless_gone(() -> disable_sigint(() -> send(worker.link, io)))  # `redeem` then says why
    return worker
end

function redeem(workers::Workers, worker::Worker)
    reply = unless_gone(() -> receive(worker.link))
    reply === nothing && return Failure(fate(worker, ErrorException("the loader's worker $(worker.id) has stopped")))
    return deserialize(Shipper(IOBuffer(reply), workers.objects; replying = true))
end

"`f()`, or `nothing` if the other end of a link is gone."
function unless_gone(f)
    try
        return f()
    catch e
        e isa Union{Base.IOError,EOFError} ? nothing : rethrow()
    end
end

# On a worker, which serves one loader.

mutable struct WorkerState
    job::Union{Nothing,Job}
    objects::Dict{UInt64,Any}
    dataset::Union{Nothing,Dataset}
end

const WORKER = WorkerState(nothing, Dict{UInt64,Any}(), nothing)

function take_job(shipment::Shipment)
    WORKER.objects = Dict{UInt64,Any}()
    WORKER.job = unpack(shipment, WORKER.objects)
    return nothing
end

function take_dataset(pickled::Pickled)
    WORKER.dataset = with_python(() -> adopt(unpickle(pickled), Returns(py2jl)))
    return nothing
end

function take_steps(socket::String, paths::Vector{String})
    link, requests, outbox = Link(Sockets.connect(socket), paths), Channel{Any}(Inf), IOBuffer()
    # Apart from the work, so that neither end waits to write while the other does too.
    @async while (request = receive(link)) !== nothing
        put!(requests, deserialize(IOBuffer(request)))
    end
    @async for request in requests
        write_reply(outcome) = Base.invokelatest(serialize, Shipper(seekstart(outbox), WORKER.objects; replying = true), outcome)
        packed = value_or_failure(() -> write_reply(value_or_failure(() -> work(request...), portable)), portable)
        packed isa Failure && write_reply(Failure(ErrorException(sprint(showerror, packed.error))))
        send(link, outbox)
    end
    return nothing
end

function work(request::Request, key::UInt64, excerpt::Union{Nothing,Pickled})
    source = excerpt === nothing ? plan(WORKER.dataset) : with_python(() -> excerpt_plan(unpickle(excerpt)))
    return Base.invokelatest(run_job, WORKER.job, source, request, key)
end

excerpt_plan(excerpt::Py) = Plan(bridge().open_view(excerpt[0]...), excerpt[1])
