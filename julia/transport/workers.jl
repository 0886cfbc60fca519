# A loader's own Distributed processes.
#
# Each job in flight has a mailbox: a file in shared memory that both ends hold open. It is unlinked
# as soon as the worker has it, so nothing is left behind however either process ends.

const File = Base.Filesystem.File

struct Worker
    id::Int
    process::Base.Process
    mailboxes::Vector{File}
end

mutable struct Workers <: Runner
    const count::Int
    const team::Vector{Worker}
    const busy::Vector{Task}  # submitted and not redeemed
    const inbox::Vector{UInt8}
    submitted::Int
    code::Vector{UInt8}  # the job that the workers have
    objects::Dict{UInt64,Any}
    plan::Union{Nothing,Plan}  # that of the dataset that they have

    function Workers(count::Int)
        Distributed.myid() == 1 ||
            throw(ArgumentError("only process 1 can start workers; on the others use parallel = true"))
        workers = new(count, Worker[], Task[], UInt8[], 0, UInt8[], Dict{UInt64,Any}(), nothing)
        return finalizer(w -> isempty(w.team) || spawn_on(() -> close(w), 1), workers)
    end
end

# Distributed is not safe to call from several threads.
on_first_thread(@nospecialize(f)) = spawn_on(() -> value_or_failure(f), 1)
wait_on_first_thread(@nospecialize(f)) = value_or_throw(fetch(on_first_thread(f)))

function prepare!(workers::Workers, job::Job, dataset::SplitBase, ahead::Int)
    foreach(wait, workers.busy)  # an abandoned pass's jobs still write to their mailboxes
    empty!(workers.busy)
    workers.submitted = 0
    all(worker -> process_running(worker.process), workers.team) || close(workers)
    objects = Dict{UInt64,Any}()
    shipment = ship(job, objects)
    isempty(workers.team) && wait_on_first_thread(() -> start!(workers, cld(ahead + 1, workers.count)))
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
    env = ["JULIA_PYTHONCALL_EXE" => python, "JULIA_CONDAPKG_BACKEND" => "Null"]
    project = something(Base.active_project(), "")
    ids = Distributed.addprocs(workers.count; env, exeflags = `--project=$project --threads=1 --startup-file=no`)
    for id in ids
        push!(workers.team, Worker(id, Distributed.worker_from_id(id).config.process, File[]))
    end
    try
        asyncmap(workers.team) do worker
            load = :(Base.require($(Base.PkgId(@__MODULE__))); nothing)
            Distributed.remotecall_fetch(Core.eval, worker.id, Main, load)
            foreach(_ -> add_mailbox!(worker), 1:mailboxes)
        end
    catch
        close(workers)
        rethrow()
    end
end

function add_mailbox!(worker::Worker)
    mktemp(isdir("/dev/shm") ? "/dev/shm" : tempdir()) do path, _
        Distributed.remotecall_fetch(open_mailbox, worker.id, path)
        push!(worker.mailboxes, Base.Filesystem.open(path, Base.Filesystem.JL_O_RDONLY))
    end
end

function Base.close(workers::Workers)
    team = splice!(workers.team, eachindex(workers.team))
    workers.code, workers.plan = UInt8[], nothing
    foreach(worker -> foreach(close, worker.mailboxes), team)
    alive = Int[worker.id for worker in team if process_running(worker.process)]
    isempty(alive) || wait_on_first_thread(() -> Distributed.rmprocs(alive))
    foreach(worker -> wait(worker.process), team)
end

function ask(worker::Worker, f, args...)
    return on_first_thread() do
        try
            Distributed.remotecall_fetch(f, worker.id, args...)
        catch e
            e isa Distributed.RemoteException && throw(e.captured.ex)
            timedwait(() -> process_exited(worker.process), 10) === :ok || rethrow()
            (; exitcode, termsignal) = worker.process
            fate = termsignal > 0 ? "was killed by signal $termsignal" : "exited with status $exitcode"
            error("the loader's worker $(worker.id) $fate")
        end
    end
end

function ask_all(workers::Workers, f, args...)
    return foreach(value_or_throw, map(fetch, [ask(worker, f, args...) for worker in workers.team]))
end

function submit(workers::Workers, ::Job, plan::Plan, step::Step, key::UInt64)
    turn, index = divrem(workers.submitted, workers.count)
    workers.submitted += 1
    worker, excerpt = workers.team[index+1], nothing
    mailbox = turn % length(worker.mailboxes) + 1
    if workers.plan === nothing  # a stream, whose rows go with the step
        excerpt = Pickled(with_python(() -> pytuple((plan.view.excerpt(int_numpy(step.rows)), plan.after))))
        step = Step(collect(0:length(step.rows)-1), step.number, step.place)
    end
    task = ask(worker, work, step, key, excerpt, mailbox)
    push!(workers.busy, task)
    yield()  # the request should leave before the consumer gets to work
    return (task, worker.mailboxes[mailbox])
end

function redeem(workers::Workers, (task, mailbox))
    reply = fetch(task)
    filter!(!=(task), workers.busy)
    reply isa Failure && return reply
    io = IOBuffer(reply isa Int ? read_mailbox!(workers.inbox, mailbox, reply) : reply)
    return deserialize(Shipper(io, workers.objects; replying = true))
end

function read_mailbox!(reply::Vector{UInt8}, mailbox::File, size::Int)
    resize!(reply, size)
    count = @ccall pread(fd(mailbox)::RawFD, reply::Ptr{UInt8}, size::Csize_t, 0::Int64)::Cssize_t
    systemerror("reading a worker's batch", count != size)
    return reply
end

# On a worker, which serves one loader.

mutable struct WorkerState
    job::Union{Nothing,Job}
    objects::Dict{UInt64,Any}
    dataset::Union{Nothing,Dataset}
    const mailboxes::Vector{File}
    const outbox::IOBuffer
    const packing::ReentrantLock
end

const WORKER = WorkerState(nothing, Dict{UInt64,Any}(), nothing, File[], IOBuffer(), ReentrantLock())

open_mailbox(path::String) = (push!(WORKER.mailboxes, Base.Filesystem.open(path, Base.Filesystem.JL_O_WRONLY)); nothing)

function take_job(shipment::Shipment)
    WORKER.objects = Dict{UInt64,Any}()
    WORKER.job = unpack(shipment, WORKER.objects)
    return nothing
end

function take_dataset(pickled::Pickled)
    WORKER.dataset = with_python(() -> adopt(unpickle(pickled), Returns(py2jl)))
    return nothing
end

"Run a step, and give the size of the reply in the mailbox, or the reply if there is no room."
function work(step::Step, key::UInt64, excerpt::Union{Nothing,Pickled}, mailbox::Int)
    outcome = value_or_failure(portable) do
        source = excerpt === nothing ? plan(WORKER.dataset) : with_python(() -> excerpt_plan(unpickle(excerpt)))
        Base.invokelatest(run_job, WORKER.job, source, step, key)
    end
    # Jobs are tasks, and packing a result may yield.
    return @lock WORKER.packing begin
        io, file = seekstart(WORKER.outbox), WORKER.mailboxes[mailbox]
        Base.invokelatest(serialize, Shipper(io, WORKER.objects; replying = true), outcome)
        size = position(io)
        written = @ccall pwrite(fd(file)::RawFD, io.data::Ptr{UInt8}, size::Csize_t, 0::Int64)::Cssize_t
        written == size ? size : read(seekstart(io), size)
    end
end

excerpt_plan(excerpt::Py) = Plan(bridge().open_view(excerpt[0]...), excerpt[1])
