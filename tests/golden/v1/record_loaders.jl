# Writes serialized_loaders.jls. Only commit 860d931, format version 1, may run it.
using HuggingFaceDatasets, PythonCall, Serialization
using HuggingFaceDatasets: set_epoch!

cd(joinpath(@__DIR__, "files")) do
    ds = with_format(Dataset(datasets.Dataset.from_file("rows.arrow")), "julia")
    stream = with_format(IterableDataset(datasets.IterableDataset.from_file("rows.arrow")), "julia")
    shuffled = set_epoch!(Loader(with_padding(ds, "ids" => 0); batchsize = 2, shuffle = true, seed = 7), 3)
    others = [Loader(stream; batchsize = 2, parallel = 2), Loader(ds; num_workers = 1, rank = 1, world_size = 3, transform = length)]
    saved = (; shuffled, again = shuffled, others, ds)
    batches = map(loader -> [batch for batch in deserialize(IOBuffer(sprint(serialize, loader)))], [shuffled; others])
    bytes = sprint(serialize, (; saved..., batches))
    # A relative path of the same length, so that the file opens anywhere.
    write("../serialized_loaders.jls", replace(bytes, pwd() => rpad(".", sizeof(pwd()), '/')))
end
