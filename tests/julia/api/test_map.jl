struct OwnError <: Exception end

cache_files(ds) = readdir(dirname(only(ds.cache_files)["filename"]))

@testset "callbacks see and return stored types" begin
    ds = Dataset((; f = [0.1, 0.2], i = Int8[1, 2], m = [1, missing], v = [[1], [2, 3]]))
    seen = []
    same = map(row -> (push!(seen, row); row), with_format(ds, nothing))
    @test seen[1]["f"] === 0.1 && seen[1]["i"] === Int8(1) && ismissing(seen[2]["m"])
    @test same[1] isa Py && isequal(with_format(same, "julia")[:], ds[:])
    mapped = map(row -> (; i = Float32(row["i"]), new = fill(0x01, 2, 1), word = "w$(row["i"])"), ds)
    @test mapped.column_names == ["f", "i", "m", "v", "new", "word"]
    @test mapped[:]["i"] isa Vector{Float32} && mapped[:]["new"] == fill(0x01, 2, 1, 2) && mapped[2]["word"] == "w2"
    @test ds.map(row -> (row["f"] = "text"; row))[1]["f"] == "text"
    @test map(row -> (row["v"] .*= 2; row), ds)["v"] == [[2], [4, 6]]
    @test map(row -> nothing, ds; remove_columns = "v").column_names == ["f", "i", "m"]
    @test map(row -> (row["i"] += 1; row), ds; remove_columns = ["i", "v"]).column_names == ["f", "m", "i"]
    @test map(row -> (; v = row["v"]), ds; remove_columns = ds.column_names)[:] == Dict("v" => [[1], [2, 3]])
    @test map(row -> row["i"] == 1 ? (; i = Int8(7)) : (;), ds)["i"] == [7, 2]
end

@testset "keywords" begin
    ds = numbers(5)
    @test map(b -> (; n = fill(length(b["x"]), length(b["x"]))), ds; batched = true, batch_size = 2)["n"] == [2, 2, 2, 2, 1]
    @test map(b -> (; y = [sum(b["x"])]), ds; batched = true, remove_columns = ["x"])[:] == Dict("y" => [10])
    @test map((row, i) -> (; i), ds.select(4:-1:0); with_indices = true)["i"] == 0:4
    @test map((x; by) -> (; x = x * by), ds; input_columns = "x", fn_kwargs = (; by = 2))["x"] == 0:2:8
    @test map(row -> row, ds; features = Features("x" => Value("float32")))[2]["x"] === 1.0f0
    @test map(row -> (; x = -row["x"]), on_disk(ds); num_proc = 2)["x"] == 0:-1:-4
    @test filter(row -> isodd(row["x"]), on_disk(ds); num_proc = 2)["x"] == [1, 3]
    @test ds.filter(b -> b["x"] .> 2; batched = true)["x"] == [3, 4]
    @test filter((_, i) -> i < 2, ds.shuffle(seed = 1); with_indices = true)["x"] == ds.shuffle(seed = 1)["x"][1:2]
    none = filter(row -> false, ds)
    @test length(none) == length(map(identity, none)) == length(filter(row -> true, none)) == 0
    @test filter(id -> id != 1, pictures(3; bad = [2]); input_columns = [:id])[:]["image"][1, 1, :] == [0, 2]
    @test keys(map(row -> (; z = 1), with_format(ds.add_column("y", 1:5), "julia"; columns = ["x"]))[1]) == Set(["x", "z"])
end

@testset "features are kept" begin
    ds = pictures(3).cast_column("id", ClassLabel(num_classes = 3))
    @test map(identity, ds).features == ds.features
    for flipped in (map(row -> (; image = 0xff .- row["image"], id = 2 - row["id"]), on_disk(ds)),
        map(b -> (; image = 0xff .- b["image"], id = 2 .- b["id"]), ds; batched = true))
        @test flipped.features == on_disk(flipped).features == ds.features
        @test flipped[2]["image"] == fill(254, 2, 3) && flipped["id"] == [2, 1, 0]
    end
    @test map(row -> (; image = row["image"] ./ 2.0f0), ds)[:]["image"] == ds[:]["image"] ./ 2
    grids = Dataset((; x = ones(Int8, 3, 2, 2))).cast_column("x", datasets.Array2D((2, 3), "int8"))
    @test map(row -> (; x = -row["x"]), grids).features == grids.features
    @test map(row -> (; x = permutedims(row["x"])), grids)[1]["x"] == ones(2, 3)
    blobs = Dataset((; x = [codeunits("ab")]))
    @test map(row -> (; x = reverse(row["x"])), blobs)[1]["x"] == b"ba"
end

@testset "no stale result and no orphan file" begin
    ds = on_disk(numbers(4))
    before = cache_files(ds)
    @eval step_up(row) = (; x = row["x"] + 1)
    @test Base.invokelatest(() -> map(step_up, ds))["x"] == 1:4
    redirect_stderr(() -> @eval(step_up(row) = (; x = row["x"] + 2)), devnull)
    @test Base.invokelatest(() -> map(step_up, ds))["x"] == 2:5
    limit = Ref(1)
    small(row) = row["x"] < limit[]
    @test length(filter(small, ds)) == 1
    limit[] = 3
    @test length(filter(small, ds)) == 3
    @test_throws OwnError map(row -> throw(OwnError()), ds)
    @test_throws OwnError filter(row -> throw(OwnError()), ds)
    @test cache_files(ds) == before
end

@testset "a cache is reused under the user's key" begin
    splits, calls = on_disk(DatasetDict("a" => numbers(2), "b" => Dataset((; x = [7])))), Ref(0)
    counted(row) = (calls[] += 1; (; y = row["x"]))
    for _ in 1:2
        mapped = map(counted, splits; new_fingerprint = "v1")
        @test mapped["a"]["y"] == [0, 1] && mapped["b"]["y"] == [7] && calls[] == 3
    end
    ds = on_disk(pictures(2))
    @test all(map(identity, ds; new_fingerprint = "v1").features == ds.features for _ in 1:2)
end

@testset "bad results are named" begin
    ds = numbers(1001)
    @test refuses(() -> map(row -> 1, ds), ArgumentError, "Dict")
    @test refuses(() -> map(row -> (; z = 1im), ds), ArgumentError, "\"z\"")
    @test refuses(() -> filter(row -> row["x"] < 2 || 1, ds), ArgumentError, "row 3")
    @test refuses(() -> map(row -> (; z = row["x"] < 1000 ? 1 : 0.5), ds), Exception, "'z'", "row 1001")
    @test refuses(() -> map(row -> (; z = row["x"] < 1000 ? 1.0f0 : 0.1), ds), Exception, "'z'", "row 1001")
    @test refuses(() -> map(b -> (; z = [1]), ds; batched = true), Exception, "remove_columns")
    @test map(row -> (; z = row["x"] < 1000 ? 0.5 : 1), ds)[end]["z"] === 1.0
    @test ismissing(map(row -> (; z = row["x"] < 1000 ? 1 : missing), ds)[end]["z"])
end

@testset "streams are lazy" begin
    stream, calls = pictures(200).to_iterable_dataset(num_shards = 4), Ref(0)
    mapped = map(row -> (calls[] += 1; (; x = Float32(row["id"]))), stream)
    @test calls[] == 0
    @test first(mapped) == Dict("image" => zeros(UInt8, 2, 3), "id" => 0, "x" => 0.0f0) && first(mapped)["x"] isa Float32
    @test xs(filter(row -> row["x"] % 50 == 0, mapped)) == [0, 50, 100, 150]
    @test isempty(collect(filter(row -> false, stream))) && filter(row -> true, stream).features == stream.features
    @test xs(stream.map(b -> (; x = -b["id"]); batched = true, batch_size = 7).take(3)) == [0, -1, -2]
    @test_throws OwnError first(map(row -> throw(OwnError()), stream))
    # `datasets` would run these callbacks on its own threads, where a collection deadlocks.
    collecting = map(row -> (row["id"] % 50 == 0 && GC.gc(false); (; x = row["id"])), stream)
    @test sort(xs(collecting.shuffle(seed = 0, buffer_size = 10))) == 0:199
    @test xs(interleave_datasets(collecting, collecting).take(4)) == [0, 0, 1, 1]
    @test first(concatenate_datasets(mapped, mapped)) == first(mapped) && first(concatenate_datasets(mapped, mapped))["x"] isa Float32
    order(s) = xs(Loader(s; batchsize = 50, shuffle = true, seed = 1, buffer_size = 10), "id")
    @test order(filter(row -> true, mapped)) == order(stream)
    io = IOBuffer()
    @test_logs (:info,) serialize(io, mapped)
    @test first(deserialize(seekstart(io))) == first(mapped)
    generated = as_julia(python("datasets.IterableDataset.from_generator(lambda: ({'x': i} for i in range(3)))"))
    @test xs(map(row -> (; x = 2row["x"]), generated)) == [0, 2, 4]
end

@testset "a Json column stays one when it is edited" begin
    path = joinpath(mktempdir(), "chat.jsonl")
    write(path, """
    {"m":[{"role":"user","content":"hi"},{"role":"bot","calls":[{"to":0.30000000000000004}]}]}
    {"m":[{"role":"user","content":[{"text":"yo"}]},{"role":"bot","content":null}]}
    """)
    chat = Dataset.from_json(path)
    for source in (chat, chat.to_iterable_dataset())
        for swapped in (map(row -> (; m = reverse(row["m"])), source), map(b -> (; m = reverse.(b["m"])), source; batched = true))
            @test isequal(xs(swapped, "m"), reverse.(xs(chat, "m")))
        end
    end
    trimmed = map(row -> (; m = row["m"][2:2]), chat)
    @test trimmed.features == chat.features && trimmed[1]["m"][1]["calls"][1]["to"] == 0.1 + 0.2
end
