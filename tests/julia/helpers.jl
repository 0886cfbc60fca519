using Dates, HuggingFaceDatasets, PythonCall, Serialization
using HuggingFaceDatasets: Column, PythonError, RowError, Value, with_python
using HuggingFaceDatasets: class_counts, class_names, int2str, load_state_dict!, set_epoch!, state_dict, str2int

const HFD = HuggingFaceDatasets
const ROOT = dirname(dirname(@__DIR__))

pyimport("sys").path.insert(0, joinpath(ROOT, "tests", "python"))
const np, media = pyimport("numpy"), pyimport("media")

python(code) = pyeval(code, pydict(; np, datasets, media))

as_julia(hf::Py) = with_format(py2jl(hf), "julia")

function on_disk(ds)
    folder = mktempdir()
    ds.save_to_disk(folder)
    return load_from_disk(folder)
end

numbers(count) = Dataset((; x = 0:count-1))

"PNGs of 3 rows and 2 columns, each filled with its row's number from 0. The `bad` rows, from 1, are cut short."
function pictures(count; bad = Int[])
    files = [media.encode(np.full((3, 2), i - 1, "uint8")) for i in 1:count]
    files[bad] = [file[pyslice(45)] for file in files[bad]]
    return as_julia(media.files(pylist(files)).rename_column("x", "image")).add_column("id", 0:count-1)
end

xs(batches, name = "x") = [batch[name] for batch in batches]

"The error that `f` throws."
function thrown(f)
    try
        f()
    catch e
        return e
    end
    error("nothing was thrown")
end

"Whether `f` throws a `T` whose message holds all these words."
function refuses(f, T, words...)
    e = thrown(f)
    message = sprint(showerror, e)
    return e isa T && all(occursin(message), words) || error("unexpected $(typeof(e)): $message")
end

"What a new Julia process prints."
function run_julia(code; env = ())
    command = `$(Base.julia_cmd()) --startup-file=no --project=$(Base.active_project()) -e $code`
    return read(addenv(command, env...), String)
end
