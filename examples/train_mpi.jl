# Train a linear model on several ranks: mpiexec -n 2 julia examples/train_mpi.jl DATASET
#
# The dataset is as for train_lux.jl. It needs MPI.jl. Any number of ranks that divides the batch of
# 64 sees the same rows at each step, and so reaches the same model.
using HuggingFaceDatasets, MPI

MPI.Init()
const WORLD = MPI.COMM_WORLD
const rank, world_size = MPI.Comm_rank(WORLD), MPI.Comm_size(WORLD)

# The first rank fills the cache, and the others then open it.
load() = with_format(load_dataset(only(ARGS)), NamedTuple)
rank == 0 && load()
MPI.Barrier(WORLD)
splits = load()

prepare((; image, label)) = reshape(image, :, length(label)) ./ 255.0f0, label .+ 1

function train(ds)
    weights = zeros(Float32, ds.features["label"].num_classes, length(ds[1].image))
    loader = Loader(ds; batchsize = 64 ÷ world_size, shuffle = true, seed = 0, partial = false, transform = prepare, rank, world_size)
    for _ in 1:5, (x, y) in loader
        scores = weights * x
        odds = exp.(scores .- maximum(scores; dims = 1))
        gradient = (odds ./ sum(odds; dims = 1) .- (axes(scores, 1) .== y')) * x'
        weights .-= 0.5f0 / 64 .* MPI.Allreduce!(gradient, +, WORLD)
    end
    return weights
end

weights = train(splits["train"])
loader = Loader(splits["test"]; batchsize = 64, transform = prepare, rank, world_size)
right = sum(loader) do (x, y)
    # A last step that does not divide among the ranks repeats some rows.
    count((argmax.(eachcol(weights * x)) .== y)[1:end-loader.repeats])
end
total = MPI.Allreduce(right, +, WORLD)
rank == 0 && println("MPI test accuracy on $world_size ranks: $(round(100 * total / length(splits["test"]); digits = 2))%")
