# What earlier releases offered and stored, as golden/ recorded it, still works.
include("released.jl")

const V1, V1_1 = joinpath.(ROOT, "tests", "golden", ("v1", "v1.1"))

@testset "names keep their arguments" begin
    of_private_fields = ["Loader takes 16"]  # the constructor that Julia gives every struct
    @test setdiff(readlines(joinpath(V1, "julia_names.txt")), public_names(), of_private_fields) == []
    VERSION >= v"1.11" && @test setdiff(readlines(joinpath(V1_1, "julia_names.txt")), public_names()) == []
    VERSION >= v"1.11" && @test PUBLIC ⊆ names(HFD)
end

function test_resuming(loader, saved)
    load_state_dict!(loader, saved["state"])
    @test xs(loader) == saved["rest"]
    @test xs(loader) == saved["next epoch"]
end

@testset "loader states resume" begin
    saved = py2jl(pyimport("json").loads(read(joinpath(V1, "loaders.json"), String)))
    ds = as_julia(pyimport("released").numbers().hf)
    stream = ds.to_iterable_dataset(num_shards = 4)
    for (name, loader) in (
        "shuffled" => Loader(ds; batchsize = 6, shuffle = true, partial = false),
        "weighted" => Loader(ds; batchsize = 6, weights = "w", num_samples = 25),
        "balanced" => Loader(ds; batchsize = 6, balance = "y"),
        "by length" => Loader(ds; batchsize = 6, shuffle = true, group_by_length = "ids"),
        "rank 2 of 3" => Loader(ds; batchsize = 4, shuffle = true, rank = 2, world_size = 3),
        "shuffled stream" => Loader(stream; batchsize = 6, shuffle = true, buffer_size = 8))
        test_resuming(loader, saved[name])
    end
end

@testset "states of shares resume" begin
    saved = py2jl(pyimport("json").loads(read(joinpath(V1_1, "loaders.json"), String)))
    released = pyimport("released")
    stream, filtered = as_julia(released.stream().hf), as_julia(released.filtered().hf)
    settings = (; shuffle = true, buffer_size = 8, split_by = :shard)
    for (name, loader) in (
        "by shard on rank 1 of 3" => Loader(stream; batchsize = 3, rank = 1, world_size = 3, settings...),
        "stepped" => Loader(filtered; batchsize = 4, steps_per_epoch = 9, settings...),
        "mixed" => Loader(as_julia(released.mixed().hf); batchsize = 6))
        test_resuming(loader, saved[name])
    end
end

@testset "serialized datasets and loaders open" begin
    # Neither Julia nor `datasets` reads what a later version of itself wrote.
    if VERSION >= v"1.12" && VersionNumber(string(datasets.__version__)) >= v"5.2"
        cd(joinpath(V1, "files")) do
            padded, splits, stream = deserialize("../serialized.jls")
            @test padded[:]["ids"] == [1 2 4; 0 3 5; 0 0 6]
            @test splits["train"][:]["y"] == [0, 1, 0]
            @test xs(stream, "ids") == [[1], [2, 3], [4, 5, 6]]
        end
        cd(joinpath(V1, "files")) do
            (; shuffled, again, others, ds, batches) = HFD.deserialize_v1("../serialized_loaders.jls")
            @test shuffled === again && shuffled.epoch == 3 && ds[:]["y"] == [0, 1, 0]
            @test others[2].runner.count == 1 && map(collect, [shuffled; others]) == batches
            foreach(close, others)
        end
        cd(joinpath(V1_1, "files")) do
            (; shaped, typed, recipe, packed, mapped, loader, by_shard) = deserialize("../serialized.jls")
            @test vec(shaped[:]["image"]) == [2, 1, 12, 11, 22, 21]
            @test shaped[:]["m"] == [0 1 5] && shaped[:]["ids_length"] == 1:3
            @test keys(typed[1]) == (:m, :ids, :image, :ids_length)
            @test string.(recipe) == ["RandomHorizontalFlip(1)", "CenterCrop((1, 2))"]
            @test xs(packed, "ids") == [[1, 2, 3, 4], [5, 6, 0, 0]]
            @test xs(mapped, "y") == [0, 1, 5]
            @test loader.epoch == 3 && xs(loader, :ids) == [[1 2; 0 3], [4; 5; 6;;]]
            @test xs(by_shard, "y") == [[0, 1], [5, 0]]
        end
    else
        @test_skip deserialize(joinpath(V1, "serialized.jls"))
    end
end
