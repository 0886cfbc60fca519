# The table of cases and the random datasets of the Python tests, through Julia's read paths.

# Values as nested vectors in Python's axis order, to compare with what `datasets` stores.
nested(x) = x
nested(x::AbstractArray) = split_up(Any[nested(item) for item in x][:], size(x))
nested(x::AbstractDict) = Dict{String,Any}(name => nested(value) for (name, value) in x)

# Unlike `eachslice` and `xs`, these two are not compiled anew for every type of cell.
function split_up(items, shape)
    step = prod(shape[1:end-1])
    return length(shape) == 1 ? items : Any[split_up(items[(i-1)*step+1:i*step], shape[1:end-1]) for i in 1:shape[end]]
end

function cells_of(rows, name = "x")
    cells = Any[]
    for row in rows
        push!(cells, row[name])
    end
    return cells
end

function written(x::Py, nan_is_null::Bool = false)
    kind = string(pytype(x).__name__)
    kind == "NoneType" && return missing
    kind == "float" && nan_is_null && isnan(pyconvert(Float64, x)) && return missing
    kind in ("list", "bytes") && return Any[written(item, nan_is_null) for item in x]
    kind == "dict" && return Dict{String,Any}(string(name) => written(x[name], nan_is_null) for name in x)
    kind == "Decimal" && return parse(BigInt, string(pyint(x * 100))) // 100
    kind == "timedelta" && return Microsecond(pyconvert(Int, pyfloordiv(x, pytype(x)(microseconds = 1))))
    kind == "datetime" && return DateTime(string(x.replace(tzinfo = nothing).isoformat(timespec = "milliseconds")))
    endswith(kind, "ImageFile") && return written(np.asarray(x).tolist())
    return pyconvert(Any, x)
end

# In one dense array, a null list is a slice of `missing`.
agrees(found, expected) = isequal(found, expected)
agrees(found::Vector, ::Missing) = !isempty(found) && all(item -> agrees(item, missing), found)
agrees(found::Vector, expected::Vector) = length(found) == length(expected) && all(map(agrees, found, expected))
agrees(found::Dict, expected::Dict) = keys(found) == keys(expected) && all(agrees(found[k], v) for (k, v) in expected)

leaf(T) = (S = nonmissingtype(T); S <: Array && isconcretetype(S) ? leaf(eltype(S)) : S)

"The types of a batch's numbers. Only two kinds of column leave them out of the batch's own type."
function leaves(name, batch)
    startswith(name, "audio") && return unique(eltype(clip["array"]) for clip in skipmissing(batch))
    occursin(r"^image_(sizes|modes)", name) && return unique(map(eltype, skipmissing(batch)))
    return [leaf(eltype(batch))]
end

const CASES = pyimport("cases")
const DTYPES = Dict(lowercase(string(T)) => T for T in (Bool, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float16, Float32, Float64))

Base.CoreLogging.with_logger(Base.CoreLogging.NullLogger()) do  # sub-millisecond times warn
    @testset "$name" for name in map(string, CASES.CASES)
        case, folder = CASES.CASES[name], mktempdir()
        built = case.build()
        for layout in ("chunked", "concatenated", "reindexed")  # the second joins the other three
            hf, rows = CASES.LAYOUTS[layout](built, folder)
            ds, expected = as_julia(hf), written(case.expected)[pyconvert(Vector{Int}, rows).+1]
            @test agrees(nested(ds[:]["x"]), expected)
            @test agrees(nested(ds[[3, 1, 3]]["x"]), expected[[3, 1, 3]])
            @test agrees(nested(cells_of(ds)), expected)
            @test agrees(nested(collect(ds["x"])), expected)
            @test agrees(nested(ds["x"][2]), expected[2])
            @test ismissing.(cells_of(ds)) == ismissing.(expected)
            @test allequal(typeof(ds[some]["x"]) for some in (1:0, 1:1, 2:2, 1:length(ds)))
            T = get(DTYPES, string(case.dtype), nothing)
            T === nothing || @test leaves(name, ds[:]["x"]) == [T]
            pytruth(case.dense) && @test !(nonmissingtype(eltype(ds[:]["x"])) <: Array)
        end
        stream, expected = as_julia(built).to_iterable_dataset(), written(case.expected)
        @test agrees(nested(cells_of(stream)), expected)
        @test agrees(nested(only(stream.iter(100))["x"]), expected)
    end
end

@testset "random dataset $seed" for seed in 1:40
    hf = pyimport("random_data").random_dataset(seed, mktempdir())
    ds = as_julia(hf)
    for name in ds.column_names
        # `datasets` 4 reads a null array as NaN.
        expected = Any[written(hf[row][name], startswith(string(datasets.__version__), "4")) for row in 0:length(ds)-1]
        @test agrees(nested(ds[:][name]), expected)
        @test agrees(nested(cells_of(ds, name)), expected)
    end
end

@testset "axes are reversed" begin
    image = media.pixels(4, 6, 3)
    batch = as_julia(media.files(pylist([media.encode(image), media.encode(image)])))[:]["x"]
    @test batch isa Array{UInt8,4} && size(batch) == (3, 6, 4, 2)
    @test batch[3, 5, 2, 1] == pyconvert(Int, image[1, 4, 2])
end

@testset "a time finer than a millisecond warns" begin
    ds = as_julia(python("datasets.Dataset.from_dict({'x': np.array([1500], 'datetime64[us]')})"))
    @test (@test_logs (:warn, r"milliseconds") ds[1]["x"]) == DateTime(1970, 1, 1, 0, 0, 0, 1)
end

@testset "a bad cell names its column, row and file" begin
    ds = on_disk(pictures(4; bad = [3]))
    for read in (() -> ds[:], () -> ds[3], () -> ds["image"][2:4], () -> with_jltransform(ds, identity)[2:3])
        e = thrown(read)
        @test e isa RowError && (e.column, e.row) == ("image", 3) && endswith(e.file, ".arrow")
        @test occursin("'image', row 3", sprint(showerror, e))
    end
    @test ds[[1, 2, 4]]["image"][1, 1, :] == [0, 1, 3]
    misshapen = as_julia(media.column(datasets.Array2D((1, 2), "int8"), python("[[[1, 2]], [[3]]]")))
    @test thrown(() -> misshapen[:]).row == 2
end

@testset "padding" begin
    ds = Dataset((; ids = [Int32[1, 2], Int32[3], Int32[4, 5, 6]]))
    @test with_padding(ds, "ids" => 0)[:]["ids"]::Matrix{Int32} == [1 3 4; 2 0 5; 0 0 6]
    @test with_padding(ds, (; ids = 9); side = :left)[1:2]["ids"] == [1 9; 2 3]
    batch = with_padding(ds, Dict("ids" => -1); max_length = 2, lengths = true, mask = true)[2:3]
    @test batch == Dict("ids" => [3 4; -1 5], "ids_length" => [1, 2], "ids_mask" => [true true; false true])
    @test with_padding(ds, "ids" => 0; multiple_of = 4)[2]["ids"] == [3, 0, 0, 0]
    holed = with_padding(Dataset((; ids = [[1], missing, [2, 3]])), "ids" => 0; lengths = true)
    @test isequal(holed[:], Dict("ids" => [1 missing 2; 0 missing 3], "ids_length" => [1, 0, 2]))
    @test ismissing(holed[2]["ids"])
    @test with_padding(Dataset((; x = [ones(2, 1), ones(2, 2)])), "x" => 0)[:]["x"] == cat([1 0; 1 0], ones(2, 2); dims = 3)
    @test refuses(() -> with_padding(ds, "ids" => 0.5), ArgumentError, "ids", "0.5")
    @test refuses(() -> with_padding(ds, "nope" => 0), ArgumentError, "nope")
    clips = as_julia(media.files(python("[media.wav([16384], 8000), media.wav([0, -16384], 8000)]"), datasets.Audio()))
    @test with_padding(clips, "x" => 0)[:]["x"] == Dict("array" => [0.5 0; 0 -0.5], "sampling_rate" => [8000, 8000])
end

@testset "audio is made from arrays, mapped and filtered, with no torchcodec" begin
    arrays = [Float32[0.1, -3], Float32[0.1 0.2; 0.3 0.4; 0.5 0.6]]
    for array in arrays, streamed in (false, true)
        cells = [Dict("array" => n * array, "sampling_rate" => 8000) for n in 1:2]
        ds = Dataset((; audio = cells)).cast_column("audio", datasets.Audio())
        ds = streamed ? ds.to_iterable_dataset() : ds
        louder = map(row -> Dict("audio" => Dict("array" => 2row["audio"]["array"], "sampling_rate" => 4000)), ds)
        @test [row["audio"] for row in louder] == [Dict("array" => 2n * array, "sampling_rate" => 4000) for n in 1:2]
        @test streamed || occursin("Audio", string(louder.features["audio"]))
        @test only(filter(row -> row["audio"]["array"][1] > 0.15, ds))["audio"] == cells[2]
    end
end

@testset "with_images" begin
    ds = as_julia(media.files(python("[media.encode(np.full(s, 7, 'uint8')) for s in [(4, 6), (8, 5, 3)]]")))
    @test size.(ds[:]["x"]) == [(6, 4), (3, 5, 8)]
    @test with_images(ds, :x; mode = "RGB", size = (2, 5))[:]["x"] == fill(0x07, 3, 5, 2, 2)
    @test with_images(ds, "x"; mode = "L", size = (2, 2), crop = true, store = false)[2]["x"] == fill(0x07, 2, 2)
    @test refuses(() -> with_images(ds, "x"; mode = "rainbow"), ArgumentError, "rainbow")
end

@testset "damaged offsets and indices give the right value or an error" begin
    folder, right, refused = mktempdir(), 0, 0
    for case in (pyimport("damage").damaged(seed, folder) for seed in 0:119)
        pytruth(case) || continue
        ds, expected = as_julia(case[0]), written(case[1])
        for rows in [[[row] for row in eachindex(expected)]; [eachindex(expected)]]
            try
                right += agrees(nested(ds[rows]["x"]), expected[rows]) && agrees(nested(ds[rows[1]]["x"]), expected[rows[1]]) ||
                         error("rows $rows are wrong")
            catch e
                e isa RowError && e.column == "x" && e.row in [0; rows] && startswith(e.file, folder) || rethrow()
                refused += 1
            end
        end
    end
    @test right > refused > 50
end

@testset "a padded batch is not built twice" begin
    ds = with_padding(Dataset((; ids = fill(ones(Int, 5000), 100))), "ids" => 0)
    @test sizeof(ds[:]["ids"]) == 4_000_000 && @allocated(ds[:]) < 4_800_000
end
