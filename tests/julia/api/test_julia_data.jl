# Julia's own kinds of data and habits: enums, iterators, named rows, and errors in its words.

@enum Pet cat_pet = 5 dog_pet = 2

@testset "symbols and enums" begin
    ds = Dataset((; s = [:a, :b, :a], pet = [cat_pet, missing, dog_pet], nested = [[dog_pet], Pet[], [cat_pet]]))
    @test ds["s"] == ["a", "b", "a"] && ds["nested"] == [["dog_pet"], [], ["cat_pet"]]
    @test isequal(int2str(ds, :pet, ds[:]["pet"]), ["cat_pet", missing, "dog_pet"])
    for made in (ds.add_column("y", fill(cat_pet, 3)), map(_ -> (; y = cat_pet), ds))
        @test class_counts(made, :y) == Dict("cat_pet" => 3, "dog_pet" => 0)
    end
    # Ids follow their names into another numbering.
    features = Features(:pet => ClassLabel(names = ["bird", "dog_pet", "cat_pet"]))
    @test Dataset.from_dict((; pet = [cat_pet, dog_pet]); features)["pet"] == [2, 1]
    @test map(_ -> (; pet = cat_pet), numbers(1); features, remove_columns = ["x"])["pet"] == [2]
    @test Dataset.from_dict((; pet = [cat_pet]); features = Features(:pet => String))["pet"] == ["cat_pet"]
    @test refuses(() -> Dataset.from_dict((; pet = [cat_pet]); features = Features(:pet => ClassLabel(names = ["a"]))), ArgumentError, "pet", "cat_pet")
end

struct Point
    x::Int
    tag::String
end

@testset "a dataset of rows" begin
    expected = Dict("x" => [1, 2], "tag" => ["1", "2"])
    for rows in (((; x, tag = "$x") for x in 1:2), (Dict(:x => x, :tag => "$x") for x in 1:2), (Point(x, "$x") for x in 1:2),
        Channel(out -> foreach(x -> put!(out, (; x, tag = "$x")), 1:2)))
        @test Dataset(rows)[:] == expected
    end
    @test Dataset.from_generator((; n) -> (Point(x, "$x") for x in 1:n); gen_kwargs = (; n = 2))[:] == expected
    @test Dataset.from_list([(; x = 1, tag = "1"), (; x = 2, tag = "2")])[:] == expected
    @test isequal(Dataset(row for row in Any[(; a = 1), (; b = 0.5)])[:], Dict("a" => [1, missing], "b" => [missing, 0.5]))
    reused = [0]
    @test Dataset((; v = fill!(reused, i)) for i in 1:2)["v"] == [[1], [2]]
    within = Dataset((reused .= i; (; v = view(reused, :), s = (; y = reused), d = Dict("y" => reused))) for i in 1:2)
    @test within["v"] == xs(within["s"], "y") == xs(within["d"], "y") == [[1], [2]]
    @test isequal(Dataset([(; a = 1), (; a = 2, b = 3)])["b"], Dataset([Dict("a" => 1), Dict("b" => 3)])["b"]) && Dataset([Dict("a" => 1), Dict("b" => 3)])["b"][2] == 3
    @test refuses(() -> Dataset(x for x in Any[(; a = 1), 2]), ArgumentError, "row 2", "Int64")
    @test refuses(() -> Dataset(Iterators.repeated((; a = 1))), ArgumentError, "never end")
    @test refuses(() -> Dataset("mnist"), ArgumentError, "String")
    @test vcat(numbers(2), numbers(1))["x"] == [numbers(2); numbers(1)]["x"] == [0, 1, 0]
end

@testset "a stream of rows" begin
    row(x) = (; x, v = Float32[x, 1], pet = isodd(x) ? cat_pet : dog_pet)
    fed(count) = Channel(out -> foreach(x -> put!(out, row(x)), 1:count))
    whole = Dataset(row(x) for x in 1:70)
    for stream in (IterableDataset(row(x) for x in 1:70), IterableDataset(() -> fed(70)), IterableDataset(fed(70)))
        @test collect(stream) == collect(whole) && stream.features == whole.features
        @test collect(Loader(stream; batchsize = 50, parallel = 2)) == collect(Loader(whole; batchsize = 50))
    end
    stream = IterableDataset.from_generator(() -> (row(x) for x in 1:70))
    make(; kwargs...) = Loader(stream; batchsize = 8, shuffle = true, seed = 0, buffer_size = 16, kwargs...)
    loader, expected = make(), xs(make())
    first(loader)
    @test xs(load_state_dict!(make(), state_dict(loader))) == expected[2:end]
    @test sort(vcat(xs(make(rank = 0, world_size = 2))..., xs(make(rank = 1, world_size = 2))...)) == 1:70
    # `datasets` would read these on threads of its own, where Julia cannot run.
    collecting = IterableDataset((x == 40 && GC.gc(false); row(x)) for x in 1:70)
    mixed = interleave_datasets(collecting, stream)
    @test length(collect(mixed)) == pylen(pylist(mixed.py)) >= 139
    @test count(==("a"), xs(HFD.mix((; a = collecting, b = whole)).take(100), "source")) == 50
    @test xs(deserialize(seekstart((io = IOBuffer(); serialize(io, IterableDataset([(; x = 1)])); io)))) == [1]

    once = IterableDataset((; x) for x in Iterators.Stateful(1:5000))
    @test vcat(xs(Loader(once; batchsize = 1000))...) == 1:5000
    @test refuses(() -> collect(once), ArgumentError, "used up", "function")
    @test refuses(() -> collect(IterableDataset((; x = x < 40 ? x : "text") for x in 1:50)), ArgumentError, "column \"x\"")
    @test refuses(() -> collect(IterableDataset(x < 40 ? (; x) : (; x, y = 1) for x in 1:50)), Exception, "column 'y'", "features")
    @test isequal(xs(IterableDataset(((; x = x < 40 ? missing : x) for x in 1:40); features = Features(:x => Float32)))[39:40], [missing, 40.0f0])
end

@testset "looks at a stream take no row from its first pass: $count rows" for count in (20, 5000)
    queue = collect(1:count)
    for rows in (((; x = popfirst!(queue)) for _ in 1:count), Channel(out -> foreach(x -> put!(out, (; x)), 1:count)))
        loader = Loader(with_format(IterableDataset(rows), NamedTuple); batchsize = 10)
        states = [state_dict(loader)]
        @test [x for batch in loader for x in (push!(states, state_dict(loader)); batch.x)] == 1:count
        @test allequal(state["dataset"] for state in states)
    end
end

@testset "a stream of columns, of new rows in each pass, and of matrices that change their shape" begin
    @test xs(IterableDataset((; x = 1:2))) == [1, 2]
    passes = Iterators.Stateful(1:99)
    stream = IterableDataset((; x = popfirst!(passes)) for _ in 1:2)
    @test (xs(stream), xs(stream)) == ([1, 2], [3, 4])
    matrices = [reshape(1.0:6, i <= 40 ? (2, 3) : (3, 2)) for i in 1:42]
    stream = IterableDataset((; x) for x in matrices)
    @test xs(stream) == Dataset(stream)["x"] == matrices
    @test first(IterableDataset((; x) for x in matrices[1:3]).iter(2))["x"] == stack(matrices[1:2])
end

@testset "a dataset of a stream" begin
    source = with_format(pictures(5).cast_column("id", ClassLabel(num_classes = 5)), NamedTuple)
    ds = Dataset(filter(row -> row.id > 1, source.to_iterable_dataset(num_shards = 2)))
    @test ds[:] == source[3:5] && ds.features == source.features && length(Dataset(source.to_iterable_dataset().take(0))) == 0
    endless = IterableDataset((; x) for x in Iterators.countfrom())
    @test Dataset(endless.take(3))["x"] == 1:3
    for stream in (endless, source.to_iterable_dataset().repeat(nothing), HFD.mix((; source)))
        @test refuses(() -> Dataset(stream), ArgumentError, "never ends", "take")
    end
end

@testset "callbacks in the NamedTuple format: $(typeof(source))" for source in (Dataset((; x = 1:3, y = 4:6)),) .|> (identity, IterableDataset)
    ds = with_format(source, NamedTuple)
    @test xs(filter(row -> row.x > 1 && row["y"] < 6 && row[:x] == 2, ds), :x) == [2]
    for f in (((; x),) -> (; z = 2x), row -> (; row..., z = 2row.x), row -> merge(row, (; z = 2row.x)), row -> (row["z"] = 2row["x"]; row),
        row -> merge(row, Dict("z" => 2row["x"])), (row::Dict) -> Dict("z" => 2row["x"]), (row::NamedTuple) -> (; z = 2row[1]))
        @test collect(map(f, ds)) == [(; x, y = x + 3, z = 2x) for x in 1:3]
    end
    holed = map(row -> (; y = row.x == 2 ? missing : row.y), ds)
    for keep in (row -> !any(ismissing, row), ((x, y),) -> !ismissing(y), row -> !isequal(row, (; x = 2, y = missing)), row -> :y in keys(row) && row[1] != 2)
        @test xs(filter(keep, holed), :x) == [1, 3]
    end
    @test xs(map(batch -> (; x = batch.y), ds; batched = true), :x) == 4:6
    @test first(map(identity, ds; remove_columns = ["y"])) == (; x = 1)
end

@testset "errors speak Julia" begin
    ds = Dataset((; ids = [[1], [2, 3]], x = [1, 2]))
    @test refuses(() -> with_format(ds, "julai"), ArgumentError, "\"julai\"", "NamedTuple")
    @test refuses(() -> with_padding(ds, :ids => 0; width = 8), ArgumentError, "with_padding has no keyword width", "multiple_of")
    @test refuses(() -> HFD.Vision.RandomCrop(3; pad = 1), ArgumentError, "RandomCrop has no keyword pad", "padding")
    @test refuses(() -> Dataset.from_nowhere, ArgumentError, "from_csv")
    @test refuses(() -> Loader(ds; batch = 2), ArgumentError, "batchsize", "max_skipped")
    @test HFD.in_julia_words("pass x=True or None, not 'True' in a/None") == "pass x=true or nothing, not 'True' in a/None"
    @test refuses(() -> Loader(ds; weights = [1, missing]), ArgumentError, "row 2 has missing")
    @test refuses(() -> Loader(ds; on_error = :ignore), ArgumentError, "must be \"raise\" or \"skip\"")
    @test ds.cast_column("x", Float32)[1]["x"] === 1.0f0 && ds.cast_column("ids", Vector{Int8})[2]["ids"] isa Vector{Int8}
    @test Value(Float16) == Value("float16") && refuses(() -> ds.cast_column("x", Symbol), ArgumentError, "Symbol")
    help = join(join(each.text) for each in values(Docs.meta(HFD)[Docs.Binding(HFD, :Loader)].docs))
    @test filter(name -> !occursin("`$name", help), HFD.loader_keywords()) == []
end

@testset "doctor" begin
    io = IOBuffer()
    is_sound, text = HFD.doctor(io), String(take!(io))
    @test is_sound == !occursin("problem:", text) && all(occursin(text), [string(VERSION), "image kernels", "datasets", "PythonCall"])
end
