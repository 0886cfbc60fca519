# Typed batches, matrices and packing, and what a Julia program expects of collections.
using Random
using HuggingFaceDatasets: matrix_statistics, pack, with_matrix

mixed() = Dataset((; z = Int8[1, 2, 3, 4], image = rand(UInt8, 2, 3, 4), a = ["w", missing, "y", "z"], ids = [[1], [2, 3], [4], [5]]))

# In a module of its own, since the tests' own code is not inferred.
module Compiled
Base.Experimental.@compiler_options optimize = 1 infer = true
total(loader) = (sum = 0; for (z, image) in loader; sum += Base.sum(Int, z) + length(image); end; sum)
first_batch(loader) = first(loader)
halve(batch) = (batch.z ./ 2.0f0, batch.image)
end

@testset "the NamedTuple format" begin
    ds = mixed()
    typed = with_format(ds, NamedTuple)
    @test keys(typed[1]) == keys(typed[1:2]) == keys(first(typed.to_iterable_dataset())) == (:z, :image, :a, :ids)
    @test isequal(values(typed[2:3]), Tuple(ds[2:3][name] for name in ds.column_names)) && typed[2].z === Int8(2)
    @test typed["z"] isa Column{Int8} && keys(first(typed.shuffle(seed = 0).iter(2))) == keys(typed[1])
    chosen = with_format(with_padding(DatasetDict("a" => ds), :ids => 0; mask = true), NamedTuple; columns = (:ids_mask, :ids, "z"))
    @test chosen["a"][1:2] == (; ids_mask = [true true; false true], ids = [1 2; 0 3], z = [1, 2])
    @test deserialize(seekstart((io = IOBuffer(); serialize(io, chosen); io)))["a"][1] == chosen["a"][1]
    @test refuses(() -> with_format(ds, NamedTuple; columns = [:nope]), ArgumentError, "nope")
    cropped = with_format(HFD.with_image_transforms(pictures(3), :image, [HFD.Vision.CenterCrop(2)]), NamedTuple)
    @test size(cropped[2].image) == (2, 2, 1) && eltype(Loader(cropped)) == @NamedTuple{image::Array{UInt8,4}, id::Vector{Int}}
end

@testset "a loop over a loader infers" begin
    typed = with_format(on_disk(mixed()), NamedTuple; columns = [:z, :image])
    B = @NamedTuple{z::Vector{Int8}, image::Array{UInt8,3}}
    for source in (typed, typed.to_iterable_dataset(2)), options in ((;), (; parallel = 2))
        loader = Loader(source; batchsize = 3, shuffle = true, options...)
        @test @inferred(Compiled.total(loader)) == 34 && @inferred(Compiled.first_batch(loader)) isa B
        @test collect(loader) isa Vector{B}
    end
    loader = Loader(typed; batchsize = 3, num_workers = 1)
    @test @inferred(Compiled.total(loader)) == 34
    close(loader)
    @test @inferred(Compiled.first_batch(Loader(typed; transform = Compiled.halve))) isa Tuple{Vector{Float32},Array{UInt8,3}}
    late = with_format(Dataset((; x = [1:1500; missing])).to_iterable_dataset(), NamedTuple)
    @test refuses(() -> collect(Loader(late; batchsize = 500)), ArgumentError, "column \"x\"", "Missing")
end

@testset "with_matrix" begin
    columns = (; y = 1:3, a = UInt8[1, 2, 6], b = [1e12, missing, 1e12 + 2], c = [true, false, true])
    ds = with_matrix(Dataset(columns), :x, [:b, :a, :c])
    @test isequal(ds[:]["x"], Float32[1e12 NaN 1e12; 1 2 6; 1 0 1]) && ds[3]["x"] isa Vector{Float32}
    train = with_matrix(Dataset(columns).shuffle(seed = 0), "x", ["b", "a"]; standardize = true, fill = 0)
    figures = matrix_statistics(train, :x)
    @test figures.mean == [1e12 + 1, 3] && figures.std ≈ [1, sqrt(14 / 3)]
    test = with_format(with_matrix(Dataset(columns), :x, (:b, :a); standardize = figures, fill = 0), NamedTuple; columns = [:x, :y])
    @test test[:].x ≈ [-1 0 1; [-2 -1 3] / sqrt(14 / 3)] && keys(test[1]) == (:x, :y)
    @test first(Loader(test.to_iterable_dataset(); batchsize = 3)).x == test[:].x == py2jl(with_format(test, "numpy")[:]["x"])
    @test refuses(() -> with_matrix(mixed(), :x, [:a]), ArgumentError, "column 'a'")
    ids = with_matrix(Dataset((; shop = [1, 1], item = [2^24, 2^24 + 1])), :x, [:shop, :item])
    @test_logs ids[1:1]
    @test_logs (:warn, r"column 'item' has integers above") ids[:]
end

@testset "pack, and a rank's own shards" begin
    ds = Dataset((; ids = [[1, 2, 3], [4], [5, 6, 7, 8, 9]], labels = [[1, 1, 1], [2], [3, 3, 3, 3, 3]]))
    for source in (ds, map(identity, ds.to_iterable_dataset(2)))
        packed = only(Loader(pack(source, :ids => 0, :labels => -1; length = 4, strategy = :best_fit); batchsize = 9))
        @test packed["ids"] == [1 5 9; 2 6 0; 3 7 0; 4 8 0] && packed["position_ids"] == [0 0 0; 1 1 0; 2 2 1; 0 3 2]
        whole = only(Loader(pack(with_padding(source, "ids" => 0; max_length = 2), :ids => 0; length = 9); batchsize = 9))
        @test vec(whole["ids"]) == 1:9 && eltype(whole["position_ids"]) == Int32
    end
    stream = map(row -> (; x = 2row["x"]), numbers(50).to_iterable_dataset(4))
    ranks = [Loader(stream; batchsize = 5, shuffle = true, split_by = :shard, rank, world_size = 2, parallel = 2) for rank in 0:1]
    @test length.(ranks) == [5, 5] && sort(vcat(vcat(xs.(ranks)...)...)) == 0:2:98
    seen = first(ranks[1])["x"], first(ranks[2])["x"]
    rest = load_state_dict!(Loader(stream; batchsize = 5, shuffle = true, split_by = "shard"), state_dict(ranks[1]))
    @test sort(vcat(seen..., xs(rest)...)) == 0:2:98
    odd = filter(row -> isodd(row["x"]), numbers(50).to_iterable_dataset(4))
    @test refuses(() -> Loader(odd; split_by = :shard, rank = 0, world_size = 2), ArgumentError, "steps_per_epoch")
    make() = Loader(odd; batchsize = 5, split_by = :shard, rank = 1, world_size = 2, steps_per_epoch = 4)
    loader = make()
    @test first(loader)["x"] == 25:2:33 && xs(load_state_dict!(make(), state_dict(loader))) == xs(make())[2:4]
end

@testset "mix, and partitions" begin
    mix, stats = HuggingFaceDatasets.mix, HuggingFaceDatasets.stats
    web, code = numbers(80).to_iterable_dataset(4), Dataset((; x = -8:-1))
    mixture = mix("web" => filter(row -> row["x"] < 80, web), "code" => code; weights = Dict("web" => 3, "code" => 1), seed = 2)
    ranks(count) = [Loader(mixture; batchsize = 16 ÷ count, split_by = :shard, partitions = 4, steps_per_epoch = 5, rank, world_size = count) for rank in 0:count-1]
    whole = only(ranks(1))
    expected = xs(whole)
    @test sort(filter(>=(0), vcat(expected...))) == unique(sort(filter(>=(0), vcat(expected...))))
    @test stats(whole).sources["web"]["rows"] == 60 && stats(whole).sources["code"]["cycles"] == 2
    @test xs(whole) != expected
    two = ranks(2)
    @test vcat((first(loader)["x"] for loader in two)...) == expected[1]
    four = [load_state_dict!(loader, state_dict.(two)) for loader in ranks(4)]
    @test map(vcat, xs.(four)...) == expected[2:end]
    @test refuses(() -> load_state_dict!(ranks(2)[2], state_dict(two[1])), ArgumentError, "list of them all")

    py = pyimport("hfbridge")
    theirs = py.mix(pydict(code = code.py, web = web.py), pydict(web = 3, code = 1), 2)
    batches = py.Loader(theirs, 16, split_by = "shard", partitions = 4, steps_per_epoch = 5)
    @test [pyconvert(Vector{Int}, batch["x"].tolist()) for batch in batches] == expected
    @test first(Loader(mix((; web = numbers(9), code)); batchsize = 2))["source"] == ["code", "web"]
    @test refuses(() -> mix([web, code]), ArgumentError, "by name")
    @test refuses(() -> mix((; web); weights = (; code = 1)), ArgumentError, "a number for each")
end

@testset "seeds, copies and epochs" begin
    drawn(; kwargs...) = Loader(numbers(9); shuffle = true, kwargs...).seed
    @test (Random.seed!(1); drawn()) == (Random.seed!(1); drawn()) != drawn()
    @test drawn(rng = Xoshiro(2)) == drawn(rng = Xoshiro(2)) != drawn(rng = Xoshiro(3)) && drawn(rank = 1, world_size = 2) == 0
    loader = Loader(numbers(4); batchsize = 2, shuffle = true, seed = 0)
    for duplicate in (copy, deepcopy)
        other = duplicate(set_epoch!(loader, 3))
        @test xs(loader) == xs(other) && collect(loader) isa Vector && (loader.epoch, other.epoch) == (5, 4)
    end
    foreach(identity, Iterators.take(set_epoch!(loader, 0), 2))
    @test loader.epoch == 1 && xs(loader) == xs(set_epoch!(loader, 1))
    ds = numbers(2)
    splits = DatasetDict("a" => ds)
    splits["b"] = ds
    set_format!(merge(splits), "pandas"), set_format!(splits, nothing)
    @test ds[1] == Dict("x" => 0) && pyeq(Bool, splits["b"][1], pydict(x = 0))
end

@testset "errors give the right name" begin
    @test refuses(() -> Loader(numbers(2); batch_size = 2), ArgumentError, "batchsize")
    @test refuses(() -> Loader(numbers(2); drop_last = true), ArgumentError, "partial = false")
    @test refuses(() -> Loader(numbers(2); num_threads = 2), ArgumentError, "parallel")
    @test refuses(() -> Loader(numbers(2), 2), ArgumentError, "batchsize = 2")
    @test refuses(() -> DatasetDict("train" => numbers(2))["tran"], KeyError, "\"tran\"", "\"train\"")
end

@testset "more kinds of values" begin
    ds = Dataset((; pair = [(1, 2), (3, 4)], record = [(1, "a"), missing], letter = ['é', missing], grid = ['a' 'b'; 'c' 'd']))
    @test ds[:]["pair"] == [1 3; 2 4] && ds[1]["record"] == Dict("1" => 1, "2" => "a")
    @test isequal(ds[:]["letter"], ["é", missing]) && ds[2]["grid"] == ["b", "d"]
    images(shapes) = as_julia(media.files(python("[media.encode(np.zeros(s, 'uint8')) for s in $shapes]")))
    @test images("[(2, 2, 3), (4, 2, 3)]")[:]["x"] isa Vector{Array{UInt8,3}} && images("[(2, 2), (4, 2)]")["x"] isa Column{Matrix{UInt8}}
    @test images("[(2, 2, 3), (4, 2)]")[1:1]["x"] isa Vector{Array}
end

@testset "the REPL shows types and options" begin
    ds = with_format(with_padding(mixed().class_encode_column("z"), :ids => 0), NamedTuple)
    @test repr("text/plain", ds) == """
        Dataset with 4 rows, as NamedTuple
          z      Int64                   4 classes
          image  Matrix{UInt8}, 2×3
          a      Union{Missing, String}
          ids    Vector{Int64}           padded with 0 on the right"""
    @test startswith(repr(ds), "Dataset({") && occursin("\n    ids ", repr("text/plain", DatasetDict("a" => ds)))
    @test occursin("Value('int64')", repr("text/plain", numbers(2).to_iterable_dataset()))
    @test occursin("as Python's pandas", repr("text/plain", with_format(ds, "pandas")))
end

@testset "what programs for the JuliaGenAI package use" begin
    ds = Dataset((; b = [0.1, 0.2], a = [1, 2]))
    splits = DatasetDict("train" => ds, "test" => view(ds, [1]))
    @test keys(splits) == ["train", "test"] && keys(ds.features) == ["b", "a"]
    @test length.(values(splits)) == [2, 1] && first(pairs(splits)[2]) == "test" && first.(pairs(splits)) == keys(splits)
    @test set_format!(with_format(ds, nothing))[1] == ds[1] && splits.jltransform == Dict("train" => py2jl, "test" => py2jl)
    splits.save_to_disk((folder = mktempdir();))
    @test DatasetDict.load_from_disk(folder)["test"][1] == ds[1]
    @test Dataset(ds.py, batch -> py2jl(batch["a"]))[2] == 2 && pyisinstance(ds["a"].py, datasets.Column)
    @test py2jl(first(ds.py.shuffle(seed = 0).sort("a").to_iterable_dataset())["a"]) == 1
    @test py2jl(np.array(1.5)) === 1.5 && py2jl(ds.py["b"]) isa Column{Float64} && py2jl(ds.py["b"]) == [0.1, 0.2]
end
