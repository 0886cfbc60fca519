@testset "reads" begin
    ds = Dataset((; a = [10, 20, 30], b = [1, 2, 3]))
    @test length(ds) == 3 && ds[begin] == Dict("a" => 10, "b" => 1) && ds[end]["a"] == 30
    @test ds[2] isa Dict{String,Int64}
    @test ds[1:2] == Dict("a" => [10, 20], "b" => [1, 2])
    @test ds[[3, 1]]["a"] == [30, 10] && ds[3:-2:1]["a"] == [30, 10] && ds[:]["a"] == [10, 20, 30]
    @test ds[[true, false, true]]["a"] == ds[ds["b"].!=2]["a"] == [10, 30]
    @test ds[Int[]]["a"] == ds[[]]["a"] == Int[]
    @test xs(ds, "a") == [10, 20, 30] && length(collect(ds)) == 3
    @test xs(ds.iter(2), "a") == [[10, 20], [30]] && xs(ds.iter(batch_size = 2, drop_last_batch = true), "a") == [[10, 20]]
    @test view(ds, [3, 1]) isa Dataset && view(ds, [3, 1])[:]["a"] == [30, 10] && length(view(ds, 2:1)) == 0
    for index in (0, 4, -1, 0:1, [1, 4], [true, false])
        @test_throws BoundsError ds[index]
        @test_throws BoundsError view(ds, index)
    end
    @test refuses(() -> ds[7], BoundsError, "3-row Dataset", "[7]")
    @test refuses(() -> ds["c"], ArgumentError, "'c'", "'a', 'b'")
    @test_throws ArgumentError ds[[1.5]]
end

@testset "columns" begin
    ds = Dataset((; x = [3, 1, 2], m = [1 2 3; 4 5 6], s = ["a", missing, "c"]))
    @test ds["x"] isa Column{Int} && ds[:x] == [3, 1, 2] && ds["x"][end] == 2 && ds["x"][2:3] == [1, 2]
    @test ds["m"] isa Column{Vector{Int}} && ds["m"][2] == [2, 5]
    @test ds["s"] isa AbstractVector{Union{Missing,String}}
    @test sort(ds["x"]) == [1, 2, 3] && Vector(ds["x"]) == [3, 1, 2]
    @test_throws BoundsError ds["x"][4]
    @test pictures(3; bad = [2])["image"][3] == fill(0x02, 2, 3)  # it reads no other row
    @test with_format(ds, nothing)["x"][1] isa Py
    @test with_jltransform(b -> Dict("x" => 2 .* py2jl(b["x"])), ds)["x"] == [6, 2, 4]
    @test with_jltransform(b -> py2jl(b["m"]), ds)["x"] == [3, 1, 2]
end

@testset "a batch belongs to its caller" begin
    for (ds, name) in ((on_disk(Dataset((; x = [1 2; 3 4]))), "x"), (pictures(2), "image")), _ in 1:2
        before = copy(ds[:][name])
        ds[:][name] .= 9
        ds[1][name] .= 9
        with_jltransform(ds, b -> py2jl(b[name]))[:] .= 9
        @test ds[:][name] == before
    end
end

@testset "a column outlives its dataset" begin
    column = Dataset((; x = collect(1:100_000)))["x"]
    GC.gc(), PythonCall.GC.gc(), pyimport("gc").collect()
    @test sum(column) == sum(1:100_000)
end

@testset "what goes in comes back" begin
    columns = Any[[0.1, 0.2], [1, missing], Float16[1, 2], Int8[-1, 1], [typemax(UInt64), 0x1], [true, false],
        Union{Missing,Float32}[missing, 1.5], ["é", ""], ["a", missing], [Date(2024, 2, 29), Date(1)],
        [DateTime(1969, 1, 2, 3, 4, 5, 6), missing], [Time(1, 2, 3, 4, 5, 6), Time(0)], [Second(1), Second(-2)],
        [Nanosecond(1), missing], rand(Float32, 3, 1, 2), rand(UInt8, 1, 1, 1, 2), rand(Bool, 4, 2), [1 missing; 3 4],
        ["a" "b"; "c" "d"], [["a", "b"], ["c", "d"]], [["a" "b"], ["c"; "d";;]], [[1], [2, 3]], [Float32[], missing], [["a"], String[]], [rand(2, 3), rand(2, 1)],
        [rand(Int16, 2, 3), rand(Int16, 4, 5)], [rand(1, 2, 3), rand(1, 3, 3)], [[[1], [2, 3]], [[4]]],
        [Dict("a" => 1, "b" => 2), Dict("a" => 3, "b" => 4)]]
    for column in columns, ds in (Dataset((; x = column)), on_disk(Dataset(Dict("x" => column))))
        @test isequal(ds[:]["x"], column) && typeof(ds[:]["x"]) == typeof(column)
    end
    alike = [rand(2, 3), rand(2, 3)]
    @test Dataset((; x = alike))["x"] == alike
    @test Dataset((; x = Any[1, 2.5, nothing]))[:]["x"] isa Vector{Union{Missing,Float64}}
    @test Dataset((; x = 1:2, y = trues(2), z = view([1 2; 3 4], 1, :), t = [Hour(1), Hour(2)]))[2] == Dict("x" => 2, "y" => true, "z" => 2, "t" => Hour(2))
    @test Dataset((; x = [(; p = 1, q = "a")]))[1]["x"] == Dict("p" => 1, "q" => "a")
    @test Dataset((; x = [codeunits("a\0")])).features["x"].dtype == "binary"
    @test length(Dataset((; x = Int[]))) == 0 && ismissing(Dataset((; x = [missing]))[1]["x"])
    @test Dataset((; b = [1], a = [2])).column_names == ["b", "a"]
    source = [1, 2]
    ds = Dataset((; x = source))
    source[1] = 9
    @test ds[1]["x"] == 1
    @test ds.add_column("y", Float32[1, 2])[:]["y"] isa Vector{Float32}
    @test Dataset((; x = [1]); jltransform = b -> py2jl(b["x"]) .+ 1)[1] == 2
end

@testset "anything else is refused" begin
    for column in (1, "abc", [1im], [r"a"], Any[1, "a"], [[1], [1;;]], ["\xff"], Any[2^60 + 1, 0.5], [(1im, 2)])
        @test refuses(() -> Dataset((; bad = column)), ArgumentError, "column \"bad")
    end
    @test refuses(() -> Dataset((; a = [1], b = [1, 2])), ArgumentError, "differ in length")
    @test_throws ArgumentError Dataset(42)
    @test_throws ArgumentError Dataset(pylist())
    @test_throws ArgumentError Dataset(Dict(1 => [1]))
end

@testset "files" begin
    folder = mktempdir()
    csv, json, parquet = joinpath.(folder, ("a.csv", "a.jsonl", "a.parquet"))
    write(csv, "x;zip\n1;01234\n2;99999\n")
    write(json, "{\"x\": 0.1234567890123456}\n")
    @test HFD.from_csv(csv)[:] == Dataset.from_csv(csv)[:] == Dict("x" => [1, 2], "zip" => ["01234", "99999"])
    @test HFD.from_json(json)[1] == Dataset.from_json(json)[1] == Dict("x" => 0.1234567890123456)
    numbers(2).to_parquet(parquet)
    @test HFD.from_parquet(parquet)[:] == Dataset.from_parquet(parquet)[:] == Dict("x" => [0, 1])
    @test load_dataset("parquet"; data_files = Dict("test" => parquet))["test"][2] == Dict("x" => 1)
    @test length.(load_dataset("parquet"; data_files = parquet, split = ["train", "train[:1]"])) == [2, 1]
    numbers(2).save_to_disk(joinpath(folder, "saved"))
    @test Dataset.load_from_disk(joinpath(folder, "saved"))[:] == Dict("x" => [0, 1])
    labelled = Dataset.from_dict(Dict("y" => ["b", "a"]); features = Features("y" => ClassLabel(names = ["a", "b"])))
    @test labelled[:]["y"] == [1, 0]
    @test refuses(() -> load_dataset("nobody/nothing"), ArgumentError, "nobody/nothing")
end

@testset "concatenating and interleaving" begin
    a, b = Dataset((; x = [1, 2])), Dataset((; x = [3, 4]))
    @test concatenate_datasets(a, b)["x"] == concatenate_datasets([a, b])["x"] == [1, 2, 3, 4]
    @test interleave_datasets(a, b)["x"] == interleave_datasets([a, b])["x"] == [1, 3, 2, 4]
    @test concatenate_datasets(with_jltransform(a, b -> py2jl(b["x"])), b)[3] == 3
    @test_throws ArgumentError concatenate_datasets(Dataset[])
end

@testset "serialization is by reference" begin
    round_trip(x) = (io = IOBuffer(); serialize(io, x); (position(io), deserialize(seekstart(io))))
    ds = Dataset((; x = collect(1:50_000))).shuffle(seed = 1).select(0:9)
    size, back = @test_logs (:info, r"temporary file") round_trip(ds)
    @test back[:] == ds[:] && size < 40_000  # a chunk of the row mapping, and none of the 400,000 bytes
    @test (@test_logs round_trip(with_jltransform(ds, b -> -py2jl(b["x"]))))[2][:] == -ds[:]["x"]
    stored = on_disk(Dataset((; x = collect(1:50_000))))
    size, back = @test_logs round_trip(DatasetDict("b" => stored, "a" => with_format(stored, nothing)))
    @test size < 10_000 && collect(keys(back)) == ["b", "a"] && back["b"][end]["x"] == 50_000 && back["a"][1] isa Py
    @test round_trip(stored.with_transform(python("lambda b: {'y': np.negative(b['x'])}")))[2][2] == Dict("y" => -2)
    @test round_trip(ds["x"])[2] == ds["x"]
    io = IOBuffer()
    serialize(io, stored)
    file = only(stored.cache_files)["filename"]
    rm(file)
    @test refuses(() -> deserialize(seekstart(io)), ErrorException, "cannot see", file)
end

@testset "input that `datasets` misreads" begin
    @test numbers(3).select([false, true, true])[:]["x"] == [1, 2]
    @test refuses(() -> concatenate_datasets(numbers(2), Dataset((; y = Int[])); axis = 1), ArgumentError, "differ in rows")
    csv = joinpath(mktempdir(), "a.csv")
    write(csv, "zip,gap\n007,NA\n")
    @test isequal(Dataset.from_csv(csv)[1], Dict("zip" => "007", "gap" => missing))
    @test load_dataset("csv"; data_files = csv, split = "train", detect = false)[1]["zip"] == 7
    @test refuses(() -> Dataset(Dict("\e[2J" => [1, "a"])), ArgumentError, "\\e[2J")
    @test isnan(pyconvert(Float64, jl2numpy([1.5, missing]).data[1]))
end

@testset "a replaced file is not serialized in place of the open one" begin
    ds, other = on_disk(numbers(2)), on_disk(numbers(3))
    mv(only(other.cache_files)["filename"], only(ds.cache_files)["filename"]; force = true)
    @test ds[:]["x"] == [0, 1] && refuses(() -> serialize(IOBuffer(), ds), PyException, "has changed")
end
