"""
    Loader(ds; batchsize = 1, shuffle = false, kwargs...)

Batches of a dataset or stream, in an order that the seed alone fixes: that of Python's `Loader`,
whatever the number of threads or workers. A finished pass moves it to the next epoch.
In the `NamedTuple` format its batches have a concrete type. `gpu(loader)` sends them to a device.

| keyword | meaning |
|:--|:--|
| `batchsize = 1` | rows in a batch, on each rank |
| `shuffle = false` | a new order in each epoch |
| `seed`, `rng` | fixes order and draws. Without a seed, it draws one from `rng`, or follows `Random.seed!` |
| `partial = true` | keep a last step that is not full |
| `collate = true` | a function that makes the batch of a vector of rows; `false` leaves them so |
| `transform` | `f(batch)` |
| `random_transform` | `f(batch, rng)`, after `transform` |
| `parallel = false` | threads that read and transform ahead: a number, or `true` for all |
| `num_workers = 0` | processes that do so instead |
| `prefetch` | batches in flight; 2 for each thread or worker |
| `buffer = false` | write into the arrays of earlier batches, so copy what you keep. Workers do not |
| `rank`, `world_size` | this process's share of each step; ranks count from 0 |
| `weights`, `balance`, `num_samples` | draw so many rows, by a weight for each or with a column's classes equally often |
| `group_by_length` | a column by whose lengths rows are put together |
| `batch_budget` | with it, as many rows in a batch as keep rows × longest within this |
| `bucket_by` | a column with one value, or one size of image, in each batch |
| `batch_sampler` | the batches themselves, as vectors of rows |
| `buffer_size = 10_000` | rows of a stream that are shuffled together |
| `split_by = :row` | with `:shard`, each rank fetches only its share of a stream |
| `steps_per_epoch` | with `:shard`, the length of an epoch whose rows cannot be counted |
| `partitions` | with `:shard`, fixed shares that give the same batches on any number of ranks that divides them |
| `on_error = :raise`, `max_skipped = 100` | with `:skip`, leave out up to so many bad rows in a pass |

See also [`state_dict`](@ref), [`load_state_dict!`](@ref), [`set_epoch!`](@ref) and [`stats`](@ref).

```jldoctest
julia> loader = Loader(Dataset((; x = 0:4)); batchsize = 2, shuffle = true, seed = 0);

julia> [batch["x"] for batch in loader]
3-element Vector{Vector{Int64}}:
 [1, 0]
 [4, 2]
 [3]
```
"""
mutable struct Loader{T}  # Serialization goes by the order of the fields, so that must stay
    const dataset::SplitBase
    const batch_type::Type  # before the loader's own transforms, which make a `T` of it
    const epochs::Py  # Python's bookkeeping
    const batchsize::Int  # 0 if a budget or a sampler alone says how large a batch is
    const world_size::Int
    const steps::Union{Nothing,Int}
    const transform::Any
    const random_transform::Any
    const max_skipped::Union{Nothing,Int}
    const runner::Runner
    const ahead::Int
    skipped::Vector{RowError}  # in the latest pass, by this rank
    repeats::Int               # rows at the end of the latest batch that only fill up the last step
    passes::Int
    batches::Int
    began::UInt64
    ended::UInt64
    waited::UInt64
end

function Loader(ds::SplitBase; batchsize = nothing, shuffle::Bool = false, seed = nothing, rng = nothing, partial::Bool = true,
    parallel::Integer = false, num_workers::Integer = 0, prefetch::Union{Nothing,Integer} = nothing, buffer::Bool = false,
    collate = true, transform = identity, random_transform = nothing, rank = nothing, world_size = nothing,
    weights = nothing, balance = nothing, num_samples = nothing, group_by_length = nothing,
    batch_budget = nothing, bucket_by = nothing, batch_sampler = nothing,
    buffer_size = 10_000, split_by::Name = "row", steps_per_epoch = nothing, partitions = nothing,
    on_error::Name = "raise", max_skipped::Integer = 100, unknown...)
    isempty(unknown) || refuse_keyword(first(keys(unknown)))
    seed === nothing || rng === nothing || throw(ArgumentError("pass seed or rng, not both"))
    threads = parallel === true ? Threads.nthreads() : Int(parallel)
    for (name, value, least) in (("parallel", threads, 0), ("num_workers", num_workers, 0),
        ("prefetch", something(prefetch, 1), 1))
        value >= least || throw(ArgumentError("$name must be at least $least, not $value"))
    end
    threads > 0 && num_workers > 0 && throw(ArgumentError("pass parallel or num_workers, not both"))
    drawn_seed = seed === nothing ? Int(rand(something(rng, Random.default_rng()), UInt32)) : nothing
    bad = weights isa AbstractVector && !ispy(weights) ? findfirst(w -> ismissing(w) || w isa Real && !(0 <= w < Inf), weights) : nothing
    bad === nothing || throw(ArgumentError("weights must be finite and not negative; row $bad has $(weights[bad])"))
    batches = batch_sampler === nothing ? nothing : counted_from_zero(batch_sampler, ds)
    epochs, steps, size, limit = with_arguments(merge(JULIA_WORDS, LOADER_WORDS)) do
        make(name, args...) = call(pygetattr(bridge(), name), args, ())
        skip_limit = make("skip_limit", string(on_error), max_skipped)
        weighing = weights isa AbstractVector && fits_numpy(weights) ? to_numpy(weights) : weights
        made = make("Epochs", ds, seed, make("Batching", something(batchsize, bridge().NO_BATCH_SIZE), shuffle, !partial, buffer_size),
            make("Sampling", weighing, balance, num_samples, group_by_length, batch_budget, bucket_by,
                batches === nothing ? nothing : pylist(map(to_numpy, batches))),
            make("Sharing", rank, world_size, string(split_by), steps_per_epoch, partitions), drawn_seed)
        made, (isnone(n) ? nothing : as_int(n) for n in (made.schedule.length, made.schedule.batch_size, skip_limit))...
    end
    runner = num_workers > 0 ? Workers(Int(num_workers)) : threads > 0 ? Threaded(Base.Semaphore(threads)) : Serial()
    ahead = runner isa Serial ? 0 : something(prefetch, 2 * max(threads, num_workers))
    buffer && num_workers == 0 && (runner = Reusing(runner, Spares()))
    B, transform = batch_type(ds), after_collating(collate, transform)
    T = result_type(B, transform, random_transform)
    return Loader{T}(ds, B, epochs, something(size, 0), something(world_size, 1), steps, transform, random_transform,
        limit, runner, ahead, RowError[], 0, 0, 0, 0, 0, 0)
end

"A sampler's batches, which every epoch then has."
function counted_from_zero(sampler, ds::SplitBase)
    return map(enumerate(sampler)) do (number, batch)
        rows = batch isa Number ? nothing : collect(batch)
        rows isa Vector && !isempty(rows) && all(row -> row isa Integer && !(row isa Bool), rows) ||
            throw(ArgumentError("batch $number of batch_sampler is $(repr(batch)), and not a vector of at least one row"))
        ds isa Dataset && !all(in(1:length(ds)), rows) && throw(BoundsError(ds, rows))
        Vector{Int}(rows) .- 1
    end |> vec
end

const PYTHON_KEYWORDS = (batch_size = "use batchsize", drop_last = "use partial = false", num_threads = "use parallel",
    collate_fn = "use collate", generator = "use rng", pin_memory = "use gpu(loader)", device = "use gpu(loader)")

const LOADER_WORDS = Dict("batch_size" => "batchsize", "drop_last" => "partial = false", "num_threads" => "parallel",
    "collate_fn" => "collate")

loader_keywords() = filter(!=(Symbol("unknown...")), Base.kwarg_decl(which(Loader, Tuple{Dataset})))

function refuse_keyword(name::Symbol)
    throw(ArgumentError("Loader has no keyword $name; " * get(PYTHON_KEYWORDS, name, "it has " * join(loader_keywords(), ", ", " and "))))
end

Loader(::SplitBase, size::Integer, rest...; kwargs...) = throw(ArgumentError("Loader takes keywords; use batchsize = $size"))

function Loader(x; kwargs...)
    hint = x isa Splits ? "; pick one of its splits" : ""
    throw(ArgumentError("Loader takes a dataset or a stream, not a $(typeof(x))$hint"))
end

Base.propertynames(::Loader, ::Bool = false) = (:dataset, :batchsize, :epoch, :seed, :skipped, :repeats)

@inline function Base.getproperty(loader::Loader, name::Symbol)
    name === :epochs || name === :epoch || name === :seed || return getfield(loader, name)
    epochs = alive(getfield(loader, :epochs), handle(getfield(loader, :dataset)).process)
    name === :epochs && return epochs
    return with_python(() -> as_int(name === :epoch ? epochs.epoch : epochs.schedule.seed))::Int
end

"A loader at the same position, which moves on by itself. It has threads or workers of its own."
function Base.copy(loader::Loader{T}) where {T}
    own = (; epochs = with_python(() -> loader.epochs.__copy__()), runner = another(loader.runner), skipped = copy(loader.skipped))
    return Loader{T}((get(own, name, getfield(loader, name)) for name in fieldnames(Loader))...)
end

Base.deepcopy_internal(loader::Loader, seen::IdDict) = get!(() -> copy(loader), seen, loader)

function Base.show(io::IO, loader::Loader)
    source = loader.dataset isa Dataset ? summary(loader.dataset) : "stream"
    print(io, "Loader($source; batchsize = $(loader.batchsize)) at epoch $(loader.epoch)")
end

# A resumed pass is shorter than `length`, and so is one that skips whole batches.
Base.IteratorSize(::Type{<:Loader}) = Base.SizeUnknown()
Base.IteratorEltype(::Type{Loader}) = Base.EltypeUnknown()
Base.IteratorEltype(::Type{Loader{T}}) where {T} = T === Any ? Base.EltypeUnknown() : Base.HasEltype()
Base.eltype(::Type{Loader{T}}) where {T} = T
Base.length(loader::Loader) = loader.steps === nothing ? refuse_stream("length") : loader.steps
Base.size(loader::Loader) = (length(loader),)
Base.size(loader::Loader, axis::Integer) = size(1:length(loader), axis)

"""
    close(loader::Loader)

Stop its worker processes now, rather than when it is collected. A later pass starts new ones.
"""
function Base.close(loader::Loader)
    loader.passes += 1
    close(loader.runner)
end

"""
    set_epoch!(loader, epoch)

Go to the start of an epoch, counted from 0. A loaded state keeps its place if it is in that epoch.
"""
set_epoch!(loader::Loader, epoch::Integer) = (with_arguments(() -> loader.epochs.set_epoch(epoch)); loader)

"""
    state_dict(loader) -> Dict{String,Any}

What the consumer has received, as JSON values that Python's loader accepts too.
"""
function state_dict(loader::Loader)
    return Dict{String,Any}(looking(() -> with_callbacks(() -> to_julia(loader.epochs.state_dict(), nothing), loader.dataset)))
end

"""
    load_state_dict!(loader, state)

Go on after the last batch that `state` had received. The number of ranks may differ. Where each rank
saves a state of its own, as with `partitions`, pass the vector of them all.

```jldoctest
julia> using HuggingFaceDatasets: state_dict, load_state_dict!

julia> ds = Dataset((; x = 1:3)); loader = Loader(ds; batchsize = 2); first(loader);

julia> only(load_state_dict!(Loader(ds; batchsize = 2), state_dict(loader)))["x"]
1-element Vector{Int64}:
 3
```
"""
function load_state_dict!(loader::Loader, state)
    looking(() -> with_callbacks(() -> with_arguments(() -> loader.epochs.load_state_dict(to_python(state))), loader.dataset))
    return loader
end

"""
    stats(loader) -> (; batches, seconds, waiting)

For the latest pass: its batches, its seconds, and those of them spent waiting for data. On a
device, those are also split into waiting for `reading` and for `copying`. A mixture adds `sources`,
with the `"rows"` and the finished `"cycles"` of each since the run began.
"""
function stats(loader::Loader)
    times = (; loader.batches, seconds = (loader.ended - loader.began) / 1e9, waiting = loader.waited / 1e9)
    loader.dataset isa Dataset && return times
    more = with_python(() -> to_julia(loader.epochs.schedule.stats(), nothing))
    return isempty(more) ? times : (; times..., sources = more["sources"])
end
