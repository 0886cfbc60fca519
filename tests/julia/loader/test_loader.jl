const GOLDEN = py2jl(pyimport("json").loads(read(joinpath(ROOT, "tests", "golden", "loader.json"), String)))

function julia_keywords(settings)
    renamed(name, value) = name == "batch_size" ? :batchsize => value : name == "drop_last" ? :partial => !value : Symbol(name) => value
    return [renamed(name, value) for (name, value) in settings]
end

through_json(state) = py2jl(pyimport("json").loads(pyimport("json").dumps(jl2py(state))))

@testset "golden order and state: $(golden["name"])" for golden in GOLDEN
    loader = set_epoch!(Loader(numbers(golden["rows"]); julia_keywords(golden["settings"])...), golden["epoch"])
    @test xs(Iterators.take(loader, length(golden["batches"]))) == golden["batches"]
    @test state_dict(loader) == golden["state"]
end

@testset "epochs" begin
    loader = Loader(numbers(10); batchsize = 4, shuffle = true, seed = 0)
    first_epoch, second_epoch = xs(loader), xs(loader)
    @test length(loader) == 3 && length.(first_epoch) == [4, 4, 2] && sort(vcat(first_epoch...)) == 0:9
    @test first_epoch != second_epoch && loader.epoch == 2 && xs(set_epoch!(loader, 0)) == first_epoch
    @test first(loader)["x"] == second_epoch[1] && xs(loader) == second_epoch  # an abandoned pass starts again
    @test xs(Loader(numbers(5); batchsize = 2, partial = false)) == [[0, 1], [2, 3]]
    @test isempty(collect(Loader(numbers(0))))
    @test collect(Loader(with_format(numbers(2), nothing); batchsize = 2, parallel = true, transform = b -> pylen(b["x"]))) == [2]
    @test vcat(xs(Loader(numbers(40_000); batchsize = 999))...) == 0:39_999
    @test [length(collect(Loader(numbers(5); rank, world_size = 2))) for rank in 0:1] == [3, 3]
    (; batches, seconds, waiting) = HFD.stats(loader)
    @test batches == 3 && 0 < waiting <= seconds
end

@testset "bad arguments are named" begin
    for (keywords, word) in [(; batchsize = 0) => "batch size", (; rank = 2, world_size = 2) => "rank", (; seed = -1) => "seed",
        (; parallel = true, num_workers = 1) => "not both", (; on_error = :ignore) => "ignore", (; weights = [1, 2]) => "weights", (; balance = :nope) => "nope"]
        @test refuses(() -> Loader(numbers(3); keywords...), ArgumentError, word)
    end
    @test refuses(() -> Loader(DatasetDict("a" => numbers(1))), ArgumentError, "split")
    @test refuses(() -> length(Loader(numbers(1).to_iterable_dataset())), ArgumentError, "stream")
end

const SOURCES = ["dataset" => () -> numbers(23), "stream" => () -> numbers(23).to_iterable_dataset(num_shards = 3)]

@testset "the same batches as Python, and resumable in either: $name" for (name, source) in SOURCES, parallel in (false, true)
    ours() = Loader(source(); batchsize = 4, shuffle = true, seed = 5, buffer_size = 7, parallel)
    theirs() = pyimport("hfbridge").Loader(source().py; batch_size = 4, shuffle = true, seed = 5, buffer_size = 7)
    reference = theirs()
    expected = [xs(map(py2jl, reference)) for _ in 1:2]
    for step in 0:6
        loader, other = ours(), theirs()
        @test xs(Iterators.take(loader, step)) == expected[1][1:step]
        foreach(identity, pyimport("itertools").islice(other, step))
        resumed = load_state_dict!(ours(), through_json(py2jl(other.state_dict())))
        @test [xs(resumed); xs(resumed)][1:12-step] == vcat(expected...)[step+1:end]
        other = theirs()
        other.load_state_dict(jl2py(through_json(state_dict(loader))))
        @test xs(map(py2jl, other)) == expected[1][step+1:end]
    end
end

@testset "passes do not spoil each other: $name" for (name, source) in SOURCES, parallel in (false, true)
    make() = Loader(source(); batchsize = 4, shuffle = true, seed = 5, parallel)
    function run(look)
        loader = make()
        return [(step == 2 && look(loader); (batch["x"], state_dict(loader))) for _ in 1:3 for (step, batch) in enumerate(loader)]
    end
    @test run(first) == run(identity)
    @test first.(run(iterate)) == first.(run(identity))
end

@testset "a state moves to other ranks, and fits no other loader" begin
    loader = Loader(numbers(20); batchsize = 2, shuffle = true, seed = 1)
    seen = xs(Iterators.take(loader, 2))
    for rank in 0:1
        append!(seen, xs(load_state_dict!(Loader(numbers(20); batchsize = 2, shuffle = true, seed = 1, rank, world_size = 2), state_dict(loader))))
    end
    @test sort(vcat(seen...)) == 0:19
    @test refuses(() -> load_state_dict!(Loader(numbers(20); batchsize = 3, shuffle = true), state_dict(loader)), ArgumentError, "2 in the state and 3 here")
end

@testset "without its repeats, each row comes once" begin
    for count in (1, 7, 8, 12), parallel in (0, 2)
        seen = Int[]
        for rank in 0:2
            loader = Loader(numbers(count); batchsize = 2, shuffle = true, rank, world_size = 3, parallel)
            foreach(batch -> append!(seen, batch["x"][1:end-loader.repeats]), loader)
        end
        @test sort(seen) == 0:count-1
    end
end

@testset "collate gets the rows of a batch" begin
    ds = Dataset((; x = 1:5, ids = [fill(n, n) for n in 1:5]))
    joined(rows) = reduce(vcat, [row["ids"] for row in rows])
    for source in (ds, ds.to_iterable_dataset()), parallel in (0, 2)
        @test collect(Loader(source; batchsize = 2, collate = joined, transform = sum, parallel)) == [5, 25, 25]
    end
    @test first(Loader(ds; batchsize = 2, collate = false)) == [ds[1], ds[2]]
    typed = Loader(with_format(ds, NamedTuple); batchsize = 3, collate = rows -> sum(row -> row.x, rows))
    @test collect(typed) == [6, 9]
end

@testset "batches of unequal size" begin
    ds = Dataset((; x = 0:7, ids = [fill(1, n) for n in (1, 9, 2, 8, 3, 3, 12, 1)], task = collect("abaabbba") .|> string))
    budget = (; group_by_length = "ids", batch_budget = 18)
    for source in (ds, ds.to_iterable_dataset()), parallel in (0, 2)
        # tests/python/loader/test_uneven.py has the same batches.
        @test xs(Loader(source; budget..., parallel)) == [[4, 5, 2, 0, 7], [1, 3], [6]]
        @test xs(Loader(source; batchsize = 3, bucket_by = :task, parallel)) == [[0, 2, 3], [1, 4, 5], [6], [7]]
    end
    loader = Loader(ds; budget..., shuffle = true, seed = 1)
    whole = xs(copy(loader))
    @test whole == [[1, 3], [6], [4, 5, 2, 7, 0]] && length(loader) == 3
    first(loader)
    ranks = [Loader(ds; budget..., shuffle = true, rank, world_size = 2) for rank in 0:1]
    @test [only(xs(load_state_dict!(each, state_dict(loader)))) for each in ranks] == whole[2:3]
    second = Loader(ds; batch_sampler = ([8, 1], 2:4, (5,)), rank = 1, world_size = 2)
    @test xs(second) == [[1, 2, 3], [4]] && second.repeats == 1 && length(second) == 2
    @test thrown(() -> Loader(ds; budget..., batch_budget = 11)).row == 7
    @test_throws BoundsError Loader(ds; batch_sampler = [[0]])
    @test refuses(() -> Loader(ds; batch_sampler = 1:2), ArgumentError, "batch 1 of batch_sampler is 1")
    packed = HuggingFaceDatasets.pack(ds.select(0:2), :ids => 0; length = 5, eos = 7, overlong = :drop)
    @test packed[1]["ids"] == [1, 7, 1, 1, 7]
end

@testset "sampling" begin
    ds = Dataset((; y = [fill("a", 99); "b"])).class_encode_column("y")
    @test 400 < sum(only(Loader(ds; batchsize = 1000, balance = :y, num_samples = 1000, seed = 0))["y"]) < 600
    tokens = with_padding(Dataset((; ids = [ones(Int, n) for n in repeat([1, 9], 8)])), "ids" => 0)
    @test all(b -> all(==(1), b["ids"]), Loader(tokens; batchsize = 4, shuffle = true, group_by_length = "ids"))
end

@testset "random transforms follow the seed" begin
    noisy(; kwargs...) = Loader(numbers(8); batchsize = 2, seed = 3, random_transform = (b, rng) -> rand(rng), kwargs...)
    loader = noisy()
    draws = collect(loader)
    @test allunique([draws; collect(loader); collect(noisy(seed = 4))])
    @test collect(noisy(parallel = 3)) == draws && collect(noisy(rank = 1, world_size = 2)) == draws[[2, 4]]
end

@testset "errors, parallel = $parallel" for parallel in (false, true)
    ds = pictures(8; bad = [3, 5, 6])
    @test thrown(() -> collect(Loader(ds; batchsize = 2, parallel))).row == 3
    loader = Loader(ds; batchsize = 2, parallel, on_error = :skip)
    @test (@test_logs (:warn, r"row 3") xs(loader, "id")) == [[0, 1], [3], [6, 7]]
    @test [e.row for e in loader.skipped] == [3, 5, 6]
    Base.CoreLogging.with_logger(Base.CoreLogging.NullLogger()) do
        @test refuses(() -> collect(Loader(ds; parallel, on_error = "skip", max_skipped = 2)), RowError, "max_skipped", "row 6")
        @test xs(Loader(ds; batchsize = 2, parallel, on_error = :skip, rank = 0, world_size = 2), "id") == [[0, 1], []]
        @test xs(Loader(ds.to_iterable_dataset(); batchsize = 4, parallel, on_error = :skip), "id") == [[0, 1, 3], [6, 7]]
    end
    for failure in (DomainError(1), InterruptException())
        armed, seen = Ref(true), []
        loader = Loader(numbers(6); parallel, transform = b -> armed[] && b["x"] == [3] ? throw(failure) : b["x"][1])
        @test thrown(() -> foreach(x -> push!(seen, x), loader)) === failure && seen == 0:2
        armed[] = false
        @test collect(loader) == 0:5
    end
end

@testset "threads read a bounded way ahead" begin
    started = Threads.Atomic{Int}(0)
    first(Loader(numbers(1000); parallel = true, prefetch = 3, transform = b -> Threads.atomic_add!(started, 1)))
    sleep(0.2)
    @test 1 <= started[] <= 4
end

@testset "the heap is flat over 50 epochs" begin
    loader = Loader(Dataset((; x = rand(100, 2000))); batchsize = 20, shuffle = true, parallel = true)
    function held_after(epochs)
        foreach(_ -> foreach(identity, loader), 1:epochs)
        foreach(_ -> (GC.gc(); PythonCall.GC.gc()), 1:2)
        return Base.gc_live_bytes(), pyconvert(Int, pyimport("sys").getallocatedblocks())
    end
    before, after = held_after(5), held_after(50)
    @test after[1] - before[1] < 2^20
    @test after[2] - before[2] < 4096  # Python caches that many names of attributes
end
