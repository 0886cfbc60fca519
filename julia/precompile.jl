# Compile the common paths while the package precompiles, by running them on a few rows.

function workload()
    ds = Dataset((; label = [0, 1, 0], x = Float32[1 2 3; 4 5 6], y = [0.5, 1.5, 2.5],
        ids = [Int32[1], Int32[2, 3], Int32[]], text = ["a", "b", "c"]))
    samples = [ds, with_padding(ds, Dict("ids" => 0)), ds.shuffle(seed = 0), pictured((2, 2)), pictured((2, 2, 3))]
    for sample in samples, _ in 1:2  # the second read of an image comes from the store
        sample[1], sample[1:2], sample[[2, 1]], sample[:], collect(sample["label"]), sample.features
        with_jltransform(py2jl ∘ identity, sample)[1:2]
        foreach(identity, Loader(sample; batchsize = 2, shuffle = true, seed = 0))
    end
    augmented = with_image_transforms(samples[end], "image", [Vision.RandomCrop(1), Vision.Normalize(0.5, 0.5)])
    for sample in (ds, augmented, pictured((3, 3))), parallel in (false, true)
        foreach(identity, Loader(sample; batchsize = 2, shuffle = true, parallel))
    end
    foreach(identity, DeviceLoader(Loader(augmented; buffer = true, transform = py2jl), identity, true))
    for sample in (with_matrix(ds, :m, [:label, :y]), samples[end-1])
        typed = with_format(sample, NamedTuple)
        typed[1], typed[1:2], foreach(identity, Loader(typed; batchsize = 2, shuffle = true))
    end
    filter(row -> row["label"] == 0, map(row -> Dict("z" => row["y"]), ds))
    sprint(show, MIME("text/plain"), DatasetDict("train" => ds))
    mktempdir() do folder
        DatasetDict("train" => ds).save_to_disk(folder)
        load_from_disk(folder)["train"][1:2]
    end
    s = Shipper(IOBuffer(); replying = true)
    serialize(s, Outcome(Some{Any}(samples[end][1:2]), NO_ERRORS, 0, nothing, NO_ARRAYS, 2))
    deserialize(Shipper(seekstart(s.io); replying = true))
    unpack(ship(Job(py2jl, Any, identity, nothing, false, false, nothing)))
end

function pictured(shape)
    images = with_python() do
        image = pyimport("PIL.Image").fromarray(numpy().zeros(shape, "uint8"))
        pydict(image = pylist([image, image]), label = pylist([0, 1]))
    end
    return Dataset.from_dict(images)
end

"Run `f` for the code that it compiles. If it fails, that costs only time later."
function while_precompiling(f)
    try
        # From Julia 1.12, this also keeps what was compiled for other packages' functions.
        @static VERSION >= v"1.12" && ccall(:jl_tag_newly_inferred_enable, Cvoid, ())
        f()
    catch e
        @debug "The precompile workload failed" exception = (e, catch_backtrace())
    finally
        @static VERSION >= v"1.12" && ccall(:jl_tag_newly_inferred_disable, Cvoid, ())
    end
end

if ccall(:jl_generating_output, Cint, ()) == 1
    while_precompiling() do  # Python may lack its packages yet. The first real call then says so.
        claim_python_thread()
        hfbridge().disable_progress_bars()
        workload()
    end
    foreach(PythonCall.pydel!, (datasets, NUMPY, HFBRIDGE))  # a saved `Py` would dangle
    foreach(empty!, (OWNERS, PROPERTIES, IDLE_HELPERS))
    for kwargs in ((; split = ""), (; streaming = true), (; split = "", streaming = true))
        precompile(Core.kwcall, (typeof(kwargs), typeof(load_dataset), String))
    end
    precompile(load_dataset, (String,))
end
