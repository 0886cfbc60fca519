@testset "forwarding" begin
    ds = Dataset((; x = [3, 1, 2], y = [0.1, 0.2, 0.3]))
    @test ds.column_names == ["x", "y"] && ds.num_rows === 3 && ds.shape === (3, 2)
    @test ds.select(0:1)["x"] == [3, 1] && ds.select([2])["x"] == [2]
    @test ds.sort("x"; reverse = true)["y"] == [0.1, 0.3, 0.2]
    @test ds.rename_column("x", "z").remove_columns(["y"])[1] == Dict("z" => 3)
    @test sort(ds.unique("x")) == [1, 2, 3] && ds.to_dict()["y"] == [0.1, 0.2, 0.3]
    @test pyisinstance(ds.py, datasets.Dataset) && pyis(ds.py, ds.py) && pyis(jl2py(ds), ds.py)
    halves = with_jltransform(ds, b -> py2jl(b["x"])).train_test_split(test_size = 1, shuffle = false)
    @test halves isa DatasetDict && halves["train"][:] == [3, 1]
    @test with_format(ds, nothing).shuffle(seed = 0)[1] isa Py
    @test ds.cast_column("x", Value("int8"))[:]["x"] isa Vector{Int8}
    @test refuses(() -> ds.no_such_thing, PyException, "no_such_thing")
    @test :shuffle in propertynames(ds) && :py in propertynames(ds)
end

@testset "formats" begin
    ds = Dataset((; x = [1, 2], y = [0.1, 0.2]))
    @test ds.format["type"] == "numpy" && ds.jltransform === py2jl
    raw = with_format(ds, nothing)
    @test raw.format["type"] === nothing && pyeq(Bool, raw[2], pydict(x = 2, y = 0.2))
    @test pyisinstance(with_format(ds, "numpy")[1:2]["x"], np.ndarray)
    @test string(pytype(ds.with_format("pandas")[1:2]).__name__) == "DataFrame"
    @test ds[1] == Dict("x" => 1, "y" => 0.1)  # the copies left it alone
    @test reset_format!(raw) === raw && raw[1] == ds[1]
    @test set_format!(raw, "julia"; columns = ["y"])[1] == Dict("y" => 0.1)
    raw.set_format(nothing)
    @test raw[1] isa Py
    raw.reset_format()
    @test raw[1] == ds[1]
    for other in (copy(ds), deepcopy(ds))
        set_format!(other, nothing)
        @test ds[1] isa Dict && other[1] isa Py
    end
    @test refuses(() -> with_format(ds, "nonsense"), ArgumentError, "nonsense")
    plain = python("datasets.Dataset.from_dict({'x': [1, 2]})")
    @test Dataset(plain)[1] isa Py && pyis(Dataset(plain).py, plain) && Dataset(plain).format["type"] === nothing
    @test Dataset(plain; jltransform = py2jl)[1:2] == Dict("x" => [1, 2])
end

@testset "transforms" begin
    ds = Dataset((; x = [1 2; 3 4], y = [5, 6]))
    column(b, name) = py2jl(b[name])
    @test with_jltransform(ds, b -> (@test b isa Py; @test pylen(b["y"]) == 1; column(b, "x")))[2] == [2, 4]
    @test with_jltransform(ds, b -> (column(b, "x"), column(b, "y")))[1] == ([1, 3], 5)
    @test with_jltransform(ds, b -> (; y = column(b, "y")))[2] == (; y = 6)
    @test with_jltransform(ds, b -> Dict(:y => column(b, "y")))[2] == Dict(:y => 6)
    @test pyeq(Bool, with_jltransform(ds, b -> b["y"])[2], 6)
    @test refuses(() -> with_jltransform(ds, b -> 1)[1], ArgumentError, "last axis")
    @test_throws DomainError with_jltransform(ds, b -> sqrt(-1))[1]
    @test set_jltransform!(b -> column(b, "y"), copy(ds))[:] == [5, 6] && ds.jltransform === py2jl
    doubled = ds.with_transform(python("lambda b: {'y': [2 * y for y in b['y']]}"))
    @test doubled[1] == Dict("y" => 10) && with_jltransform(doubled, b -> column(b, "y") .+ 1)[:] == [11, 13]
    @test doubled["y"] == [10, 12] && set_jltransform!(with_format(ds, "numpy"; dtype = "int8"), py2jl)["x"] == [[1, 3], [2, 4]]
    @test with_jltransform(ds, b -> py2jl(b))[:] == ds[:]
end

@testset "changes to the wrapped object are honoured" begin
    ds = Dataset((; x = [1, 2], y = [3, 4]))
    hf = ds.py
    @test ds[1] == Dict("x" => 1, "y" => 3)
    hf.set_format("numpy"; columns = pylist(["y"]), dtype = "float32")
    @test ds[:]["y"] isa Vector{Float32} && keys(ds[1]) == Set(["y"])
    hf.set_transform(python("lambda b: {'z': b['x']}"))
    @test ds[2] == fetch(Threads.@spawn ds[2]) == only(Loader(view(ds, 2:2); transform = b -> Dict("z" => b["z"][1]))) == Dict("z" => 2)
    other = Dataset((; x = [1, 2]))
    other[1], other.set_transform(python("lambda b: {'z': b['x']}"))
    @test other[1] == Dict("z" => 1)
    splits = DatasetDict("a" => Dataset((; x = [1], y = [2])))
    splits["a"][1], splits.py.set_format("numpy"; columns = "y")
    @test splits["a"][1] == Dict("y" => 2)
end

@testset "printing" begin
    ds = Dataset((; x = ["<b>"]))
    for x in (ds, DatasetDict("a" => ds), ds.features, ds.features["x"], ds.to_iterable_dataset())
        @test repr(x) == pyrepr(String, x.py)
    end
    html = repr(MIME("text/html"), ds)
    @test occursin("<table", html) && occursin("&lt;b&gt;", html) && occursin(">1</span>", html) && !occursin(">0</span>", html)
end

@testset "splits" begin
    splits = DatasetDict("train" => numbers(3), "test" => numbers(2))
    @test splits isa AbstractDict{String,Dataset} && collect(keys(splits)) == ["train", "test"]
    @test haskey(splits, "test") && get(splits, "dev", 0) == 0 && length(splits) == 2
    @test_throws KeyError splits["dev"]
    @test splits.num_rows == Dict("train" => 3, "test" => 2) && pyisinstance(splits.py, datasets.DatasetDict)
    @test length(DatasetDict(Dict("a" => numbers(1)))["a"]) == 1
    merged = merge(splits, Dict("dev" => numbers(4), "test" => numbers(1)))
    @test merged isa DatasetDict && [name => length(ds) for (name, ds) in merged] == ["train" => 3, "test" => 1, "dev" => 4]
    @test delete!(merged, "train").num_rows == Dict("test" => 1, "dev" => 4) && length(splits) == 2
    mixed = with_jltransform(splits, Dict("test" => b -> py2jl(b["x"])))
    @test mixed["test"][:] == [0, 1] && mixed["train"][1] == splits["test"][1] == Dict("x" => 0)
    @test mixed.shuffle(seed = 0)["test"][:] isa Vector && mixed.shuffle(seed = 0)["train"][:] isa Dict
    @test with_format(splits, Dict("train" => nothing))["train"][1] isa Py
    @test all(ds[1] isa Py for ds in values(with_format(splits, nothing)))
    @test reset_format!(mixed)["test"][1] == Dict("x" => 0)
    @test map(row -> (; x = row["x"] + 1), splits)["test"]["x"] == [1, 2]
    @test splits.filter(row -> row["x"] > 0).num_rows == Dict("train" => 2, "test" => 1)
    @test on_disk(splits)["train"]["x"] == [0, 1, 2]
    @test DatasetDict(with_format(splits, nothing).py)["test"][1] isa Py
    @test refuses(() -> DatasetDict("a" => 1), ArgumentError, "\"a\"")
end

@testset "streams" begin
    folder = mktempdir()
    numbers(5).to_parquet(joinpath(folder, "train.parquet"))
    streams = load_dataset(folder; streaming = true)
    stream = streams["train"]
    @test streams isa IterableDatasetDict && stream isa IterableDataset
    @test collect(stream) == [Dict("x" => i) for i in 0:4] && xs(stream.skip(1).take(2)) == [1, 2]
    @test xs(stream.iter(2)) == [[0, 1], [2, 3], [4]] && length(collect(stream.iter(2; drop_last_batch = true))) == 2
    @test first(with_format(stream, nothing)) isa Py && first(with_format(streams, "numpy")["train"]) isa Py
    @test collect(with_jltransform(stream, b -> -py2jl(b["x"])).take(2)) == [0, -1]
    @test stream.features["x"] == Value("int64")
    @test refuses(() -> length(stream), ArgumentError, "streaming = true")
    @test refuses(() -> stream[1], ArgumentError, "take")
    foreach(identity, Iterators.take(stream, 2))
    resumed = copy(stream)
    resumed.load_state_dict(stream.state_dict())
    @test xs(resumed) == [2, 3, 4]
end

@testset "features and labels" begin
    ds = Dataset((; y = [1, -1, missing, 1, 0], x = 1:5)).cast_column("y", ClassLabel(names = ["cat", "dog"]))
    schema = ds.features
    @test schema isa Features && schema isa AbstractDict && collect(keys(schema)) == ["y", "x"] && HFD.features(ds) == schema
    @test schema["x"] isa Value && schema["x"].dtype == "int64" && schema["y"] isa ClassLabel
    label = schema["y"]
    @test label.names == ["cat", "dog"] && label.num_classes == 2 && label.int2str(1) == "dog" && label.str2int(["dog"]) == [1]
    @test pyisinstance(jl2py(label), datasets.ClassLabel) && pyisinstance(jl2py(schema), datasets.Features)
    schema["x"] = Value("float32")
    @test ds.features["x"].dtype == "int64" && ds.cast(schema)[1]["x"] === 1.0f0
    @test Dataset((; v = [[1]])).features["v"].feature == Value("int64")
    @test class_names(ds, :y) == class_names(ds, "y") == ["cat", "dog"]
    @test isequal(int2str(ds, :y, ds["y"]), ["dog", missing, missing, "dog", "cat"]) && ismissing(int2str(ds, "y", -1))
    @test int2str(ds, :y, [0 1; 1 1]) == ["cat" "dog"; "dog" "dog"]
    @test str2int(ds, :y, "dog") === 1 && str2int(ds, :y, ["cat", missing]) == [0, -1]
    @test class_counts(ds, :y) == Dict("cat" => 1, "dog" => 2, missing => 2)
    for f in (() -> class_names(ds, :x), () -> int2str(ds, :x, 0), () -> str2int(ds, "x", "cat"))
        @test refuses(f, ArgumentError, "'x'", "ClassLabel")
    end
    @test refuses(() -> int2str(ds, :y, 2), ArgumentError, "2")
    @test refuses(() -> class_names(ds, :nope), ArgumentError, "nope")
    splits = DatasetDict("train" => Dataset((; y = ["a", "b"])), "test" => Dataset((; y = ["b"]))).class_encode_column("y")
    @test splits["test"][1]["y"] == 1 && class_counts(splits, :y)["test"] == Dict("a" => 0, "b" => 1)
end
