import Distributed

# What a user's script defines, and its workers have never seen.
struct Scale{T}
    by::T
end
(s::Scale)(x) = x .* s.by
struct Refused <: Exception
    id::Int
end
const SHIFT = 100
worker_mode = :work
shifted(x; by = SHIFT) = x .+ by
function scripted(batch)
    3 in batch["id"] && worker_mode == :throw && throw(Refused(3))
    3 in batch["id"] && worker_mode == :die && ccall(:kill, Cint, (Cint, Cint), getpid(), 9)
    return (; id = shifted(Scale(2)(batch["id"])), image = batch["image"], day = Dates.Date(2020), big = fill(batch["id"][1], 300_000))
end

shared_memory() = isdir("/dev/shm") ? filter(startswith("jl_"), readdir("/dev/shm")) : String[]

@testset "workers" begin
    files, ds = shared_memory(), on_disk(pictures(20))
    settings = (; batchsize = 3, shuffle = true, seed = 1, transform = scripted, random_transform = (b, rng) -> (; b..., noise = rand(rng)))
    serial, loader = Loader(ds; settings...), Loader(ds; settings..., num_workers = 2)
    batches = collect(loader)
    # The workers have filled the store, so this process need not decode.
    images = HFD.reader(HFD.plan(ds), 1)
    @test HFD.start(images, collect(0:19)) === nothing
    @test batches == collect(serial) && sort(vcat((b.id for b in batches)...)) == 100:2:138
    team = Distributed.workers()
    @test first(loader) == first(serial) && collect(loader) == collect(serial)
    @test Distributed.workers() == team && length(team) == 2 && shared_memory() == files

    global worker_mode = :throw
    @test thrown(() -> collect(loader)) === Refused(3)
    global worker_mode = :die
    @test refuses(() -> collect(loader), ErrorException, "signal 9")
    global worker_mode = :work
    @test collect(loader) == collect(serial)
    processes = [worker.process for worker in loader.runner.team]
    close(loader)
    @test Distributed.nprocs() == 1 && all(process_exited, processes) && shared_memory() == files
end

@testset "a worker reads a stream, through a transform that calls Python" begin
    stream = with_jltransform(b -> py2jl(np.negative(b["id"])), pictures(7; bad = [5]).to_iterable_dataset())
    loader = Loader(stream; batchsize = 3, num_workers = 1, on_error = :skip)
    @test (@test_logs (:warn, r"row 5") collect(loader)) == [[0, -1, -2], [-3, -5], [-6]]
    close(loader)
end

module Script
module Inner
twice(x) = 2x
end
factorial(n) = n == 0 ? 1 : n * factorial(n - 1)  # not Base's
scale::Float64 = 1.5
combined(xs) = sum(x -> Inner.twice(factorial(x)) * scale, xs)
end

@testset "shipped code stands alone" begin
    shipment = HFD.ship(Script.combined)
    Script.scale = 0.0
    @test Base.invokelatest(HFD.unpack(shipment), [2, 3]) == 24
    @test Script.combined([2, 3]) == 0
end
