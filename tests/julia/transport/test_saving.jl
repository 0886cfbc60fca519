# Objects that come from another process work, or raise an error that gives the cure.

@testset "in a package's const" begin
    folder = mktempdir()
    write(joinpath(folder, "Kept.jl"), """
    module Kept
    using HuggingFaceDatasets
    const ds = Dataset((; x = [3, 1, 2]))
    const column, loader, splits, stream = ds["x"], Loader(ds), DatasetDict("a" => ds), ds.to_iterable_dataset()
    const features, label, method, pass = ds.features, ClassLabel(names = ["a"]), ds.shuffle, Iterators.Stateful(Loader(ds))
    const values, version = collect(column), string(datasets.__version__)
    first(column), first(pass)
    end""")
    code = """
    push!(LOAD_PATH, $(repr(folder))); pushfirst!(DEPOT_PATH, $(repr(folder)))
    import Kept: ds, column, loader, splits, stream, features, label, method, pass, values
    for use in (() -> ds[1], () -> repr(ds), () -> column[1], () -> collect(column), () -> column.py, () -> first(loader), () -> loader.epoch,
        () -> splits.shuffle(), () -> first(stream), () -> repr(features), () -> label.names, method, () -> first(pass))
        try use() catch e print(Int(occursin("__init__", sprint(showerror, e)))) end
    end
    print(values)
    """
    @test run_julia(code) == "1"^13 * "[3, 1, 2]"
end

@testset "as bytes, which outlast the process's files" begin
    again(x) = HFD.restored(HFD.Saved(x))
    stored = on_disk(numbers(5))
    ds = with_format(map(row -> (; y = 2row["x"]), stored), NamedTuple)
    @test HFD.Saved(stored).python.files == [stored.cache_files[1]["filename"]]
    @test HFD.Saved(ds).python.files == HFD.Saved(numbers(2)).python.files == []
    @test again(ds)[:] == ds[:] && again(DatasetDict("a" => ds))["a"][:] == ds[:] && again(ds.features) == ds.features
    @test again(ds["y"]) isa Column{Int} && again(ds["y"]) == 0:2:8
    @test collect(again(filter(row -> row.x > 2, ds.to_iterable_dataset()))) == [ds[4], ds[5]]
    loader = Loader(ds; batchsize = 2, shuffle = true, transform = batch -> batch.y, buffer = true)
    collect(loader)
    copied = again(loader)
    @test copied.epoch == 1 && collect(copied) == collect(loader)
    @test again(Loader(ds; num_workers = 2)).runner.count == 2
    _, pass = iterate(loader)
    @test collect(again(loader)) == collect(Iterators.rest(loader, pass))
    saved, scratch = HFD.Saved(ds), string(ds.cache_files[1]["filename"])
    mv(scratch, scratch * ".gone")
    @test HFD.restored(saved)[:].y == 0:2:8
    mv(scratch * ".gone", scratch)
end

mutable struct Holds{C}
    column::C
end

mutable struct HoldsColumn
    column::Column{Int}
end

@testset "a column is serialized as a vector, also inside something" begin
    column, again = numbers(3)["x"], x -> deserialize(IOBuffer(sprint(serialize, x)))
    @test again(column)::Vector{Int} == again(Holds(column)).column::Vector{Int} == 0:2
    for holder in ((; column), Dict("x" => column), [column, column], Column[column], view(column, 2:3))
        @test again(holder) == holder
    end
    @test refuses(() -> again(HoldsColumn(column)), ArgumentError, "column of HoldsColumn", "AbstractVector")
    @test HFD.unpack(HFD.ship(Holds(column))).column::Column{Int} == HFD.restored(HFD.Saved(Holds(column))).column == 0:2
end

@testset "a deep copy of a feature owns its object" begin
    features = Features(:y => ClassLabel(names = ["a"]))
    copied = deepcopy(features)
    @test copied == features && !pyis(Py(copied), Py(features)) && !pyis(Py(deepcopy(features["y"])), Py(features["y"]))
end
