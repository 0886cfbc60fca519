# `gpu(loader)` comes down to a `DeviceLoader`. Here its device is a function.
using HuggingFaceDatasets: DeviceLoader, stats

late(batch) = (sleep(0.002); Dict(name => Float32.(values) for (name, values) in batch))
eventually(condition) = timedwait(condition, 60; pollint = 0.005) === :ok

@testset "batches and states are the consumer's: $name, copies = $copies" for copies in (false, true), (name, source, settings) in (
    ("serial", numbers(23), (;)), ("transform", numbers(23), (; transform = copy)), ("threads", numbers(23), (; parallel = 2)),
    ("through Python", with_jltransform(py2jl ∘ identity, numbers(23)), (;)), ("ranks", numbers(23), (; rank = 1, world_size = 2)),
    ("stream", numbers(23).to_iterable_dataset(num_shards = 3), (; buffer_size = 7)))
    make() = Loader(source; batchsize = 4, shuffle = true, seed = 5, settings...)
    seen(loader) = [(batch["x"], loader.repeats, state_dict(loader)) for _ in 1:2 for batch in loader]
    moved, expected = DeviceLoader(make(), late, copies), seen(make())
    @test seen(moved) == expected && moved.epoch == 2 && first(moved)["x"] isa Vector{Float32}
    @test xs(load_state_dict!(moved, expected[2][3])) == first.(expected[3:end÷2])
    @test first(set_epoch!(moved, 0))["x"] == expected[1][1] && state_dict(copy(moved)) == expected[1][3]
end

@testset "it reads and sends while the consumer has a batch" begin
    sent, consumer, tasks = Threads.Atomic{Int}(0), current_task(), Task[]
    for settings in ((;), (; parallel = 2), (; transform = batch -> (push!(tasks, current_task()); batch)))
        sent[] = 0
        _, pass = iterate(DeviceLoader(Loader(numbers(100); settings...), _ -> Threads.atomic_add!(sent, 1), true))
        @test eventually(() -> sent[] == 2) && length(pass.pending) >= 2
    end
    @test tasks == [consumer, consumer]
    moved = DeviceLoader(Loader(numbers(10); batchsize = 4), late, true)
    foreach(identity, moved)
    @test size(moved) == size(moved.loader) == (3,) && stats(moved).batches == 3 && 0 < stats(moved).copying <= stats(moved).waiting
end

@testset "errors come in their turn, parallel = $parallel" for parallel in (false, true)
    fail(batch) = batch["x"] == [3] ? throw(DomainError(3)) : batch
    for moved in (DeviceLoader(Loader(numbers(6); parallel), fail, true), DeviceLoader(Loader(numbers(6); parallel, transform = fail), identity, true))
        seen = Int[]
        @test thrown(() -> foreach(batch -> append!(seen, batch["x"]), moved)) isa DomainError
        @test seen == 0:2 && state_dict(moved)["position"] == 3
    end
    skipping = DeviceLoader(Loader(pictures(8; bad = [3, 5, 6]); batchsize = 2, parallel, on_error = :skip), late, true)
    @test (@test_logs (:warn, r"row 3") [(batch["id"], length(skipping.skipped)) for batch in skipping]) == [([0, 1], 0), ([3], 1), ([6, 7], 3)]
end

@testset "buffer = true reuses memory, but not while a batch is in use: $name" for (name, parallel, on) in (
    ("serial", 0, identity), ("threads", 2, identity), ("device", 0, loader -> DeviceLoader(loader, identity, true)))
    values = rand(UInt8, 1 << 13, 61)
    loader, arrays = on(Loader(Dataset((; x = values, id = 1:61)); batchsize = 4, shuffle = true, buffer = true, parallel)), Base.IdSet()
    for _ in 1:2, (step, batch) in enumerate(loader)
        step == 3 && first(loader)
        sleep(0.001)
        @test batch["x"] == values[:, batch["id"]]
        push!(arrays, batch["x"])
    end
    @test length(arrays) < 16
    @test first(deserialize(seekstart((io = IOBuffer(); serialize(io, loader); io)))) == first(loader)
end

@testset "a transform that reads augmented images follows the seed" begin
    photos = HFD.with_image_transforms(as_julia(pyimport("augmented").scenes()), :image, [HFD.Vision.RandomCrop(8)])
    images(batches) = cat(xs(batches, "image")...; dims = 4)
    expected = images(Loader(photos; batchsize = 4, seed = 3))
    through_python = with_jltransform(batch -> Dict("image" => permutedims(py2jl(batch["image"]), (2, 3, 1, 4))), photos)
    for source in (photos, through_python), settings in ((; batchsize = 5), (; batchsize = 2, parallel = 2))
        @test images(Loader(numbers(12); seed = 3, transform = batch -> source[batch["x"].+1], settings...)) == expected
    end
end
