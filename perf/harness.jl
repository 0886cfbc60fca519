# Julia's side of harness.py, which says when each contestant runs and checks what it delivers.

using HuggingFaceDatasets, PythonCall, Random

const DIGESTS = tempname()
const BATCH, CUT = 128, 0.8

installed(package) = Base.find_package(package) !== nothing

"`open()` is not timed; iterating over its result is. With `steps`, it may be cut short."
struct Pass
    open::Any
    steps::Union{Nothing,Int}
    as_batch::Any
end

Pass(open; steps = nothing, as_batch = identity) = Pass(open, steps, as_batch)

"The items of `open()`, with these variables in Python's environment meanwhile."
function with_environment(open, variables::Pair...)
    environ = pyimport("os").environ
    before = environ.copy()
    environ.update(pydict(variables))
    restore() = (environ.clear(); environ.update(before); ())
    return Iterators.flatten(part() for part in (open, restore))
end

"A pass over `items(load())`, of which only `load` is not timed."
function afresh(items, load)
    return Pass() do
        GC.gc()  # removes the last pass's store
        loaded = load()
        # Loads of the same files share a store, and other contestants have filled theirs.
        with_environment(() -> items(loaded), "HFBRIDGE_SCRATCH_DIR" => mktempdir())
    end
end

const LAST = Ref{Any}()  # so that no batch is optimized away

function seconds(items, steps)
    began = time_ns()
    first = began
    for (count, item) in enumerate(items)
        LAST[] = item
        steps === nothing && continue
        now = time_ns()
        count == 1 && (first = now)
        now - first > CUT * 1e9 && return (first - began + (now - first) * (steps - 1) / (count - 1)) / 1e9
    end
    return (time_ns() - began) / 1e9
end

bits(x::Integer) = Int(x)
bits(x::AbstractFloat) = Int(reinterpret(Int32, Float32(x)))

weigh(values::AbstractMatrix, number) = [sum(i -> bits(row[i]) * (i + number)^3, eachindex(row)) for row in eachcol(values)]

"As `digest` in inputs.py."
function digest(batch)
    return sum(enumerate(sort!(collect(keys(batch))))) do (number, name)
        values = batch[name]
        weigh(reshape(values, :, size(values)[end]), number)
    end
end

function write_digests(pass::Pass)
    path, deadline = DIGESTS, Inf
    return open(path, "w") do file
        for item in pass.open()
            write(file, digest(pass.as_batch(item)))
            pass.steps === nothing || (deadline = min(deadline, time() + CUT))
            time() > deadline && return path, false
        end
        path, true
    end
end

function versions()
    shown = [m for m in Base.loaded_modules_array() if nameof(m) in (:PythonCall, :MLUtils, :Flux)]
    return ["Julia $VERSION"; ["$(nameof(m)) $(pkgversion(m))" for m in shown]]
end

reply(values...) = (println("reply\t", join(values, '\t')); flush(stdout))

"Answer requests about `entries`: names, each with a `Pass` or a function that gives a number."
function serve(entries::Vector)
    reply(first.(entries)...)
    named = Dict(entries)
    for line in eachline(stdin)
        verb, name = split(line, '\t')
        verb == "quit" && break
        verb == "versions" && reply(versions()...)
        verb == "digests" && reply(write_digests(named[name])...)
        verb == "call" && reply(named[name]())
        if verb == "time"
            items = named[name].open()
            GC.gc(false)  # each pays for its own garbage
            reply(seconds(items, named[name].steps))
        end
    end
end

"A shuffled epoch of `read(rows)`."
epoch(read, count) = Iterators.flatten((read(rows) for rows in Iterators.partition(randperm(count), BATCH)) for _ in 1:1)

"The baseline: `datasets`' numpy format through PythonCall. Rows count from 1."
function plain_read(hf::Py, rows)
    found = hf[rows isa Integer ? rows - 1 : rows isa Colon ? pyslice(nothing) : pylist(rows .- 1)]
    return Dict{String,Any}(pyconvert(String, name) => plain_values(found[name]) for name in found)
end

function plain_values(values::Py)
    pylen(values.shape) == 0 && return pyconvert(Any, values.item())
    pyconvert(String, values.dtype.kind) == "O" || return Array(PyArray(values.T; copy = false))
    lists = [PyArray{Int64,1}(list; copy = false) for list in values]
    padded = zeros(Int32, maximum(length, lists), length(lists))
    foreach(copyto!, eachcol(padded), lists)
    return padded
end

"The limit: a copy loop into a new array."
function bare_gather(source::Array, rows)
    batch = similar(source, Base.front(size(source))..., length(rows))
    width = length(source) ÷ size(source)[end]
    for (i, row) in enumerate(rows)
        width == 1 ? (@inbounds batch[i] = source[row]) : unsafe_copyto!(batch, (i - 1) * width + 1, source, (row - 1) * width + 1, width)
    end
    return batch
end

shuffling(ds; options...) = Loader(ds; batchsize = BATCH, shuffle = true, seed = 0, options...)
