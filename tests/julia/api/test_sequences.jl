using HuggingFaceDatasets: Audio, Vision, with_audio_transforms, with_image_transforms, with_matrix, with_windows

const SOUNDS = pyimport("sounds")

reserialized(x) = deserialize(seekstart((io = IOBuffer(); serialize(io, x); io)))

"Whether Julia's loaders give the batches of Python's."
function loads_as_python(ds, theirs::Py)
    expected = [HFD.to_julia(batch, missing) for batch in pyimport("hfbridge").Loader(theirs; batch_size = 4, shuffle = true, seed = 7)]
    batches(ds; parallel = false) = collect(Loader(ds; batchsize = 4, shuffle = true, seed = 7, parallel))
    return !isempty(expected) && all(isequal(expected), (batches(ds), batches(ds; parallel = true), batches(reserialized(ds))))
end

@testset "audio" begin
    files = pylist(SOUNDS.by_ffmpeg(SOUNDS.voice(22050, 0.1 + n / 50, 1 + n % 2, n), 22050, "mp4", "aac") for n in 0:5)
    theirs, ops = SOUNDS.clips(files), pyimport("hfbridge.audio")
    ds = as_julia(theirs.hf)
    mel = with_audio_transforms(ds, :x, [Audio.Mono(), Audio.RandomCrop(seconds = 0.1), Audio.LogMel(n_mels = 20)]; output = :mel)
    @test loads_as_python(mel, theirs.with_audio_transforms("x", pylist([ops.Mono(), ops.RandomCrop(0.1), ops.LogMel(n_mels = 20)]); output = "mel"))
    @test size(mel[1:3]["mel"]) == (10, 20, 3) && size(mel[1]["mel"]) == (10, 20)
    @test first(Loader(with_format(mel, NamedTuple); batchsize = 2)).mel isa Array{Float32,3}

    ragged = with_audio_transforms(ds, "x", [Audio.Mono(), Audio.Resample(8000)])
    @test ragged[1:2]["x"] isa Vector{Vector{Float32}}
    padded = theirs.with_audio_transforms("x", pylist([ops.Mono(), ops.Resample(8000)])).with_padding(pydict(x = 0); lengths = true, mask = true)
    @test loads_as_python(with_padding(ragged, :x => 0; lengths = true, mask = true), padded)
    @test thrown(() -> with_audio_transforms(ds, :x, [Audio.Pad(1)])[1:2]).row == 2
    @test refuses(() -> Audio.Resample(0), ArgumentError, "sampling_rate")
    @test refuses(() -> Audio.LogMel(pydict()), ArgumentError, "WhisperFeatureExtractor")
end

@testset "windows, $edges, sorted $sorted" for edges in ("repeat", "drop"), sorted in (false, true)
    part(rows) = Dataset((; t = rows, series = rows .÷ 9, x = Float32.(rows), pair = [rows -rows]', gap = [t % 5 == 0 ? missing : t for t in rows]))
    ds = concatenate_datasets([part(collect(at:at+4)) for at in 0:5:15])
    ds = sorted ? ds.shuffle(seed = 0).flatten_indices().sort("t") : ds
    offsets = (; x = -2:1, pair = [1, -1], gap = 0:1)
    theirs = pyimport("hfbridge").Dataset(ds.py).with_format("numpy")
    theirs = theirs.with_windows(pydict(string(k) => pylist(v) for (k, v) in pairs(offsets)), "series", edges)
    windows = with_windows(ds, offsets; within = :series, edges)
    @test loads_as_python(windows, theirs)
    @test windows[1]["x"] == (edges == "drop" ? [0, 1, 2, 3] : [0, 0, 0, 1]) && size(windows[1:3]["pair"]) == (2, 2, 3)
    @test isequal(windows.select([6, 2])[:], windows[[7, 3]])
end

@testset "windows of images and of a matrix" begin
    frames = with_windows(pictures(4), "image" => -1:0)
    @test frames[:]["image"][1, 1, :, :] == [0 0 1 2; 0 1 2 3]
    cropped = with_image_transforms(frames, "image", [Vision.CenterCrop(2)])[2:3]
    @test size(cropped["image"]) == (2, 2, 1, 2, 2) && cropped["image"][1, 1, 1, :, :] == [0 1; 1 2] && all(cropped["image_mask"])
    matrix = with_windows(with_matrix(Dataset((; a = [1, 2], b = [3, 4])), :m, [:a, :b]), :m => 0:1)
    @test matrix[1]["m"] == [1 2; 3 4] && matrix[2]["m_mask"] == [true, false]
    @test refuses(() -> with_windows(Dataset((; x = 1:3, s = [1, 2, 1])), :x => 0:1; within = :s), ArgumentError, "sort")
end

@testset "the last items, ids and categories" begin
    history = Dataset((; ids = [[1, 2, 3, 4], [5]]))
    @test with_padding(history, :ids => 0; length = 3, keep = :last, side = :left)[:]["ids"] == [2 0; 3 0; 4 5]
    @test with_padding(history, :ids => 0; length = 3, mask = true)[2]["ids_mask"] == [true, false, false]

    ds = Dataset((; user = [2^62 + 1, 5], item = [missing, 7], kind = ["b", "a"], price = [missing, 0.5])).class_encode_column("kind")
    ids = with_matrix(ds, :x, [:user, :kind, :item]; dtype = Int, one_hot = true, fill = (; item = -1))[:]["x"]
    @test ids isa Matrix{Int} && ids == [2^62+1 5; 0 1; 1 0; -1 7]
    @test isequal(with_matrix(ds, :x, [:price, :item, :kind]; one_hot = [:kind], fill = Dict(:item => 0))[1]["x"], Float32[NaN, 0, 0, 1])
    @test refuses(() -> with_matrix(ds, :x, [:kind, :item]; dtype = Int)[:], RowError, "'item'", "null")
    @test refuses(() -> with_matrix(ds, :x, [:user]; dtype = Int32)[:], RowError, "does not fit")
end
