# The Julia contestants on one dataset: KIND SOURCE ORDER_FILE [TEN_TIMES_SOURCE]

include("../harness.jl")

const KIND, SOURCE, ORDER = ARGS
const WITH_MLUTILS = KIND == "mnist" && installed("MLUtils")
WITH_MLUTILS && import MLUtils

datasets.disable_progress_bars()

open_with(load) = KIND == "mnist" ? load.load_dataset(SOURCE; split = "train") : load.load_from_disk(SOURCE)
padded(ds) = KIND == "tokens" ? with_padding(ds, "input_ids" => 0) : ds
ours(hf::Py) = padded(with_format(Dataset(hf), "julia"))

function epochs(ds, plain)
    count, loader, arrays = length(ds), shuffling(ds), ds[:]
    columns = NamedTuple(Symbol(name) => values for (name, values) in arrays)
    found = Pair{String,Any}[
        "datasets, numpy format" => Pass(() -> epoch(rows -> plain_read(plain, rows), count); steps = cld(count, BATCH)),
        "Loader, first epoch" => afresh(shuffling ∘ ours, () -> open_with(datasets)),
        "Loader" => Pass(() -> loader),
        "bare copy loop" => Pass(() -> epoch(rows -> map(values -> bare_gather(values, rows), columns), count)),
    ]
    if KIND == "table"
        mapped = shuffling(ds.shuffle(seed = 0))
        push!(found, "Loader, after shuffle()" => Pass(() -> mapped))
    end
    WITH_MLUTILS && for (name, data) in ("ds" => ds, "ds[:]" => arrays)
        push!(found, "MLUtils.DataLoader on $name" => Pass(() -> MLUtils.DataLoader(data; batchsize = BATCH, shuffle = true)))
    end
    return ["epoch: $name" => pass for (name, pass) in found]
end

one_row(row) = Dict(name => reshape(value isa Number ? [value] : value, :, 1) for (name, value) in row)

function reads(ds, plain)
    rows = reinterpret(Int64, read(ORDER)) .+ 1
    batches = collect.(Iterators.partition(rows, BATCH))
    each = (; steps = length(rows), as_batch = one_row)
    return [
        "ds[i]: datasets" => Pass(() -> (plain_read(plain, row) for row in rows); each...),
        "ds[i]: HuggingFaceDatasets" => Pass(() -> (ds[row] for row in rows); as_batch = one_row),
        "ds[128 rows]: datasets" => Pass(() -> (plain_read(plain, some) for some in batches); steps = length(batches)),
        "ds[128 rows]: HuggingFaceDatasets" => Pass(() -> (ds[some] for some in batches)),
        "ds[:]: datasets" => Pass(() -> (plain_read(plain, :) for _ in 1:1)),
        "ds[:]: HuggingFaceDatasets" => Pass(() -> (ds[:] for _ in 1:1)),
        "ds[:]: HuggingFaceDatasets, first read" => afresh(hf -> [ours(hf)[:]], () -> open_with(datasets)),
    ]
end

live_bytes() = (GC.gc(); Base.gc_live_bytes())

"What Julia's heap holds in the middle of a second epoch. Python's share is measured in Python."
function heap(source)
    LAST[] = nothing
    before, loader = live_bytes(), shuffling(ours(datasets.load_from_disk(source)))
    foreach(identity, loader)
    for (step, batch) in enumerate(loader)
        LAST[] = batch
        step == length(loader) ÷ 2 && return live_bytes() - before
    end
end

function scaling(large)
    loader = shuffling(ours(datasets.load_from_disk(large)))
    return [
        "large: Loader, first epoch" => afresh(shuffling ∘ ours, () -> datasets.load_from_disk(large)),
        "large: Loader" => Pass(() -> loader),
        "heap" => () -> heap(SOURCE),
        "large heap" => () -> heap(large),
    ]
end

let ds = ours(open_with(datasets)), plain = open_with(datasets).with_format("numpy")
    serve([epochs(ds, plain); reads(ds, plain); KIND == "mnist" ? [] : scaling(ARGS[4])])
end
