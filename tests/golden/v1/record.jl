# Writes the Julia files beside this one. Only commit 860d931, format version 1, may run it.
using HuggingFaceDatasets, PythonCall, Serialization
include(joinpath(@__DIR__, "..", "..", "julia", "released.jl"))

write(joinpath(@__DIR__, "julia_names.txt"), join(public_names(), "\n"), "\n")
cd(joinpath(@__DIR__, "files")) do
    ds = with_format(Dataset(datasets.Dataset.from_file("rows.arrow")), "julia")
    stream = with_format(IterableDataset(datasets.IterableDataset.from_file("rows.arrow")), "julia")
    stream = filter(!isempty, map(copy, stream))
    bytes = sprint(serialize, (with_padding(ds, "ids" => 0), DatasetDict("train" => ds), stream))
    # A relative path of the same length, so that the file opens anywhere.
    write("../serialized.jls", replace(bytes, pwd() => rpad(".", sizeof(pwd()), '/')))
end
