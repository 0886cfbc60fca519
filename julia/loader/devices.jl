# A loader on a device: threads read ahead, and the next batch is sent while the consumer has this one.

"""
What `gpu(loader)` gives. It shares its position with `loader`, and has its properties and functions.
`send` moves one batch. Unless it `copies` to other memory, it runs only when that batch is asked for.
"""
mutable struct DeviceLoader
    const loader::Loader
    const send::Any
    const copies::Bool
    copying::UInt64  # nanoseconds that the consumer has waited for `send`, in the latest pass
end

DeviceLoader(loader::Loader, send, copies::Bool) = DeviceLoader(loader, send, copies, 0)
DeviceLoader(on::DeviceLoader, send, copies::Bool) = DeviceLoader(on.loader, send ∘ on.send, copies || on.copies)

Base.getproperty(on::DeviceLoader, name::Symbol) = hasfield(DeviceLoader, name) ? getfield(on, name) : getproperty(getfield(on, :loader), name)
Base.propertynames(on::DeviceLoader, ::Bool = false) = (:loader, propertynames(on.loader)...)
Base.show(io::IO, on::DeviceLoader) = print(io, on.loader, ", on ", on.send)
Base.copy(on::DeviceLoader) = DeviceLoader(copy(on.loader), on.send, on.copies)
Base.IteratorSize(::Type{DeviceLoader}) = Base.SizeUnknown()
Base.IteratorEltype(::Type{DeviceLoader}) = Base.EltypeUnknown()

for f in (:(Base.length), :(Base.size), :(Base.close), :state_dict)
    @eval $f(on::DeviceLoader) = $f(on.loader)
end

set_epoch!(on::DeviceLoader, epoch::Integer) = (set_epoch!(on.loader, epoch); on)
load_state_dict!(on::DeviceLoader, state) = (load_state_dict!(on.loader, state); on)

function stats(on::DeviceLoader)
    own, copying = stats(on.loader), on.copying / 1e9
    return (; own..., reading = max(own.waiting - copying, 0.0), copying)
end

function Pass(on::DeviceLoader)
    runner, ahead, on.copying = runner_of(on.loader), on.loader.ahead, 0
    if runner isa Serial
        # Python's pool decodes on every core, so a few of Julia's threads must not replace it.
        decodes = 2 * Threads.nthreads() >= with_python(() -> as_int(bridge().pool.size()))
        runner, ahead = ReadingAhead(decodes), decodes ? max(Threads.nthreads(), 2) : 2
    end
    return Pass(on.loader, Sending(on, runner, Parcel[]), ahead)
end

function Base.iterate(on::DeviceLoader, pass::Pass = Pass(on))
    batch = next_batch(on.loader, pass)
    return batch === nothing ? nothing : (batch.value, pass)
end

Base.first(on::DeviceLoader) = first_of(on.loader, iterate(on))

"Threads read. The user's functions stay on the consumer's task, as they may not be safe elsewhere."
struct ReadingAhead <: Runner
    decodes::Bool  # whether those threads decode images themselves
end

function submit(runner::ReadingAhead, job::Job, plan::Plan, request::Request, key::UInt64)
    reads_natively(plan, job.format) || return () -> run_job(job, plan, request, key)
    started = try_to_start(job, plan, request)
    task = spawn(() -> read_job(job, plan, request, started, runner.decodes))
    return has_transforms(job) ? () -> transformed(job, value_or_throw(awaited(task)), plan, request, key) : task
end

redeem(::ReadingAhead, ticket) = ticket isa Task ? awaited(ticket) : ticket()

mutable struct Parcel
    const ticket::Any
    task::Union{Nothing,Task}  # that sends it, once one does
    @atomic read_at::UInt64
end

"Sends what another runner gives, for one pass."
struct Sending <: Runner
    on::DeviceLoader
    runner::Runner
    parcels::Vector{Parcel}  # that are still to be redeemed, in order
end

prepare!(sending::Sending, job::Job, dataset::SplitBase, ahead::Int) = prepare!(sending.runner, job, dataset, ahead)

function submit(sending::Sending, job::Job, plan::Plan, request::Request, key::UInt64)
    return last(push!(sending.parcels, Parcel(submit(sending.runner, job, plan, request, key), nothing, typemax(UInt64))))
end

function redeem(sending::Sending, parcel::Parcel)
    asked, (; on, runner, parcels) = time_ns(), sending
    popfirst!(parcels)
    outcome = on.copies ? awaited(start_sending!(sending, parcel)) : sent(on.send, parcel, redeem(runner, parcel.ticket))
    outcome isa Failure && return outcome
    on.copying += time_ns() - max(asked, @atomic parcel.read_at)
    on.copies && !isempty(parcels) && start_sending!(sending, first(parcels))
    return outcome
end

function start_sending!((; on, runner)::Sending, parcel::Parcel)
    parcel.task === nothing || return parcel.task
    ticket = parcel.ticket
    # Only the consumer can redeem a ticket that is no task. Its error waits for its turn.
    here = ticket isa Task ? nothing : value_or_failure(() -> redeem(runner, ticket))
    here isa Failure && here.error isa InterruptException && throw(here.error)
    return parcel.task = spawn(() -> sent(on.send, parcel, ticket isa Task ? fetch(ticket) : here))
end

sent(_, ::Parcel, failure::Failure) = failure

function sent(@nospecialize(send), parcel::Parcel, outcome::Outcome)
    @atomic parcel.read_at = time_ns()
    return outcome.batch === nothing ? outcome : with_batch(outcome, send(outcome.batch.value))
end
