# An MLP on MNIST in Flux, fed in several ways, as in train_torch.py: MNIST_SOURCE
# Without Flux, only loading is offered.

include("../harness.jl")

const WITH_FLUX = installed("Flux")
WITH_FLUX && import Flux

load(split) = datasets.load_dataset(only(ARGS); split)
ours(hf::Py) = with_format(Dataset(hf), NamedTuple)

prepare((; image, label)) = reshape(image, 784, :) ./ 255.0f0, label
named(batch::Dict) = (; image = batch["image"], label = batch["label"])
as_stored((x, y)) = Dict("image" => round.(UInt8, 255 .* x), "label" => y)

# Each feed is a function that gives an epoch.
function plain(hf)
    formatted = hf.with_format("numpy")
    return () -> epoch(rows -> prepare(named(plain_read(formatted, rows))), pylen(hf))
end

on_the_fly(hf; options...) = Returns(shuffling(ours(hf); transform = prepare, options...))

function materialized(hf; floats)
    whole = ours(hf)[:]
    x, y = floats ? prepare(whole) : (whole.image, whole.label)
    floats && return () -> epoch(rows -> (bare_gather(x, rows), y[rows]), length(y))
    return () -> epoch(rows -> prepare((; image = bare_gather(x, rows), label = y[rows])), length(y))
end

const FEEDS = [
    "plain datasets" => plain,
    "on the fly" => on_the_fly,
    "materialized, bytes" => hf -> materialized(hf; floats = false),
    "materialized, floats" => hf -> materialized(hf; floats = true),
    "2 threads" => hf -> on_the_fly(hf; parallel = 2),
    "2 workers" => hf -> on_the_fly(hf; num_workers = 2),
]

"Epochs of `make(hf)`, which is called within the first, whose time includes it."
function lazily(make, hf)
    feed, own_store = nothing, "HFBRIDGE_SCRATCH_DIR" => mktempdir()
    return () -> with_environment(() -> (feed = @something(feed, make(hf)))(), own_store)
end

function step!(model, state, (x, y))
    target = Flux.onehotbatch(y, 0:9)
    gradient, = Flux.gradient(m -> Flux.logitcrossentropy(m(x), target), model)
    Flux.update!(state, model, gradient)
    return nothing
end

function accuracy(model)
    x, y = prepare(ours(load("test"))[:])
    return count(Flux.onecold(model(x), 0:9) .== y) / length(y)
end

function entries(name, make, split)
    found = Pair{String,Any}["loading: $name" => Pass(lazily(make, load(split)); as_batch = as_stored)]
    WITH_FLUX || return found
    Random.seed!(0)
    model = Flux.Chain(Flux.Dense(784 => 100, Flux.relu), Flux.Dense(100 => 100, Flux.relu), Flux.Dense(100 => 10))
    state, epochs = Flux.setup(Flux.AdamW(1e-3), model), lazily(make, load(split))
    training = Pass(() -> (step!(model, state, batch) for batch in epochs()))
    return push!(found, "training: $name" => training, "accuracy of $name" => () -> accuracy(model))
end

# Compile on other data and other models. Workers compile for themselves, and that is timed.
for (name, make) in FEEDS[1:end-1], (_, entry) in entries(name, make, "test[:1000]"), _ in 1:2
    entry isa Pass && seconds(entry.open(), nothing)
end

serve([entry for (name, make) in FEEDS for entry in entries(name, make, "train")])
