# Writes the Julia files beside this one. Only commit 9abdc23 may run it.
using HuggingFaceDatasets, HuggingFaceDatasets.Vision, PythonCall, Serialization
using HuggingFaceDatasets: pack, set_epoch!, with_matrix
include(joinpath(@__DIR__, "..", "..", "julia", "released.jl"))

write(joinpath(@__DIR__, "julia_names.txt"), join(public_names(), "\n"), "\n")
cd(joinpath(@__DIR__, "files")) do
    pictures = pyimport("datasets").Dataset.from_dict(pydict(image = pylist([
        pyimport("PIL.Image").fromarray(pyimport("numpy").arange(n, n + 6; dtype = "uint8").reshape(2, 3)) for n in 0:10:20])))
    rows = with_format(Dataset(pictures), "julia").add_column("ids", [[1], [2, 3], [4, 5, 6]]).add_column("y", [0, 1, 5])
    mktempdir(folder -> (rows.save_to_disk(folder); cp(joinpath(folder, "data-00000-of-00001.arrow"), "pictures.arrow"; force = true)))
    ds = with_format(Dataset(datasets.Dataset.from_file("pictures.arrow")), "julia")
    stream = with_format(IterableDataset(datasets.IterableDataset.from_file("pictures.arrow")), "julia").remove_columns("image")
    recipe = [RandomHorizontalFlip(1), CenterCrop((1, 2))]
    shaped = with_matrix(with_padding(with_image_transforms(ds, "image", recipe), "ids" => 0; lengths = true), :m, [:y])
    typed = with_format(shaped, NamedTuple; columns = [:m, :ids, :image])
    loader = set_epoch!(Loader(typed; batchsize = 2, shuffle = true, seed = 1, parallel = 2, on_error = :skip), 3)
    by_shard = Loader(stream; batchsize = 2, seed = 1, split_by = :shard, steps_per_epoch = 2)
    bytes = sprint(serialize, (; shaped, typed, recipe, packed = pack(stream, "ids" => 0; length = 4),
        mapped = filter(!isempty, map(copy, stream)), loader, by_shard))
    # A relative path of the same length, so that the file opens anywhere.
    write("../serialized.jls", replace(bytes, pwd() => rpad(".", sizeof(pwd()), '/')))
end
