import REPL

Threads.nthreads() >= 4 || @warn "These tests mean more with --threads=4"

@testset "four threads read at once: $name" for (name, shape) in [
    "gathered in Julia" => identity,
    "through a transform that calls Python" => ds -> with_jltransform(b -> Dict("image" => numpy2jl(np.copy(b["image"])), "id" => py2jl(b["id"])), ds),
    "after the wrapped object was handed out" => ds -> (ds.py; ds),
    "decoded on every read" => ds -> with_images(ds, "image"; store = false)]
    ds = shape(pictures(200).shuffle(seed = 0))
    tasks = map(1:4) do thread
        Threads.@spawn all(1:60) do step
            step % 20 == 0 && GC.gc(step == 60 && thread == 1)
            batch, row = ds[rand(1:200, 8)], ds[rand(1:200)]
            all(batch["image"] .== reshape(batch["id"], 1, 1, :)) && all(row["image"] .== row["id"])
        end
    end
    @test all(fetch, tasks)
end

@testset "any verb works from any thread" begin
    tasks = [Threads.@spawn begin
        ds = map(row -> (yield(); (; y = row["x"] + i)), numbers(20)).select(0:2)
        ds["y"] == i:i+2 && xs(filter(row -> (yield(); true), ds.to_iterable_dataset())) == 0:2 && occursin("num_rows: 3", repr(ds))
    end for i in 1:4]
    @test all(fetch, tasks)
end

@testset "a callback may use other datasets, also from its own tasks" begin
    other = numbers(3)
    nested(row) = (; y = length(filter(r -> r["x"] < row["x"], other)) + fetch(Threads.@spawn length(other.select(0:1))))
    @test fetch(Threads.@spawn map(nested, numbers(2))["y"][:]) == [2, 3]
end

@testset "an error on Python's thread reaches the caller" begin
    elsewhere(f) = fetch(Threads.@spawn thrown(f))
    @test elsewhere(() -> with_jltransform(numbers(2), b -> sqrt(-1))[1]) isa DomainError
    e = elsewhere(() -> with_jltransform(numbers(2), b -> b["nope"])[1])
    @test e isa Union{PythonError,PyException} && occursin("KeyError: 'nope'", sprint(showerror, e))
    bad = pictures(2; bad = [2])
    @test elsewhere(() -> bad[:]).row == 2
end

@testset "stored reads do not wait for Python's thread" begin
    ds, done = pictures(10), Threads.Atomic{Bool}(false)
    ds[:]
    task = Threads.@spawn (batch = ds[2:3]; done[] = true; batch)
    deadline = time() + 60
    while Threads.nthreads() > 1 && !done[] && time() < deadline
        GC.safepoint()  # but never a yield, so no call could get through the door
    end
    @test Threads.nthreads() == 1 || done[]
    @test fetch(task)["id"] == [1, 2]
end

@testset "tab completion, on a thread of its own" begin
    @eval completed = DatasetDict("train" => numbers(1), "test" => numbers(1))
    function complete(text)
        found = fetch(Threads.@spawn first(Base.invokelatest(REPL.REPLCompletions.completions, text, lastindex(text), @__MODULE__)))
        return map(REPL.REPLCompletions.completion_text, found)
    end
    @test "shuffle" in complete("completed.shu")
    @test any(startswith("\"train\""), complete("completed[\"tr"))
end
