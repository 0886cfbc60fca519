# Julia's threads and workers under a CPU-heavy transform, and a very long dataset: MNIST_SOURCE

include("../harness.jl")

"About 3 ms of arithmetic for each batch, which keeps its values for the check."
function heavy(batch)
    cost = sum(pixel -> sin(pixel + 1.0) + log1p(exp(pixel / 255)), batch["image"])
    return isfinite(cost) ? batch : nothing
end

"Seconds to make a shuffling loader over 10^9 rows, a million of them repeated, and get a batch."
function first_batch()
    arrow = pyimport("pyarrow")
    column = arrow.chunked_array(pylist([arrow.array(pyimport("numpy").arange(10^6))]) * 1000)
    hf = datasets.Dataset(arrow.table(pydict(x = column)); fingerprint = "long")
    seconds = @elapsed batch = first(shuffling(with_format(Dataset(hf), "julia")))
    return pylen(hf) == 10^9 && length(batch["x"]) == BATCH ? seconds : error("wrong batch")
end

let ds = load_dataset(only(ARGS); split = "train")
    settings = ["serial" => (;), "2 threads" => (; parallel = 2), "2 workers" => (; num_workers = 2)]
    loaders = [name => shuffling(ds; transform = heavy, options...) for (name, options) in settings]
    serve([["heavy: $name" => Pass(() -> loader) for (name, loader) in loaders]; "first batch" => first_batch])
    foreach(close ∘ last, loaders)
end
