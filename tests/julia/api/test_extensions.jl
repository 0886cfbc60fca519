# These need the real packages. Where one is not installed, its tests are reported as skipped.

function with_packages(f, names...)
    absent = filter(collect(names)) do name
        Base.find_package(string(name)) === nothing && return true
        @eval import $name
        return name === :Tables && !Base.invokelatest(isdefined, Base.invokelatest(getglobal, @__MODULE__, name), :columntable)
    end
    @testset "$(join(names, " and "))" begin
        isempty(absent) || println("    skipped, as these are not installed: ", join(absent, ", "))
        isempty(absent) ? Base.invokelatest(f) : @test_skip absent
    end
end

with_packages(:MLUtils, :MLCore) do
    (; DataLoader, ObsView, getobs, mapobs, numobs, splitobs) = MLUtils
    ds = pictures(30)
    @test numobs(ds) == 30 && getobs(ds, 2) == ds[2] && getobs(ds, [3, 1]) == ds[[3, 1]] && getobs(ds) == ds[:]
    @test MLCore.getobs(ds["id"], 2:3) == [1, 2]
    @test getobs(ObsView(ds, 5:9), 2)["id"] == 5
    @test map(part -> getobs(part)["id"], splitobs(ds; at = 0.8)) == (0:23, 24:29)
    doubled = mapobs(b -> 2 .* b["id"], ds)
    @test getobs(doubled, 3) == 4 && first(DataLoader(doubled; batchsize = 3)) == [0, 2, 4]
    @test first(DataLoader(ds; batchsize = 2, collate = true)) == ds[1:2]
    for source in (pictures(30), with_jltransform(b -> py2jl(b), ds))
        batches = collect(DataLoader(source; batchsize = 4, shuffle = true, parallel = true))
        @test sort(vcat(xs(batches, "id")...)) == 0:29 && all(b -> b["image"][1, 1, :] == b["id"], batches)
    end
    @test sort(vcat(xs(DataLoader(on_disk(ds); batchsize = 4, num_workers = 1), "id")...)) == 0:29
    MLUtils.close_dataloader_pool()
end

with_packages(:MLUtils) do
    (; DataLoader, getobs, kfolds, mapobs, oversample, splitobs) = MLUtils
    ds = with_format(on_disk(pictures(30)), NamedTuple)
    ids(data; kwargs...) = vcat((batch.id for batch in Loader(data; batchsize = 4, kwargs...))...)
    train, test = splitobs(ds; at = 0.8, shuffle = true)
    @test ids(train) == getobs(train).id && sort([ids(train; shuffle = true); ids(test)]) == 0:29
    @test eltype(Loader(train)) == eltype(Loader(ds)) == @NamedTuple{image::Array{UInt8,3}, id::Vector{Int}}
    @test [ids(held_out) for (_, held_out) in kfolds(ds, 3)] == [0:9, 10:19, 20:29]
    balanced = oversample(ds, ds["id"] .< 3)
    @test length(ids(balanced[1])) == 54 && count(<(3), ids(balanced[1])) == 27
    @test all(((batch, class),) -> (batch.id .< 3) == class, Loader(balanced; batchsize = 5, shuffle = true))
    doubled = splitobs(mapobs(batch -> (; id = 2 .* batch.id), ds); at = 0.5)[2]
    @test ids(doubled) == ids(doubled; parallel = 2) == 30:2:58
    @test first(Loader(mapobs(row -> size(row.image), ds; batched = :never); batchsize = 2)) == [(2, 3), (2, 3)]
    loader = Loader(train; batchsize = 4, num_workers = 1)
    @test vcat((batch.id for batch in loader)...) == ids(train)
    close(loader)
    x, y = first(DataLoader(splitobs((ds["image"], ds["id"]); at = 0.5)[2]; batchsize = 3))
    @test x isa Array{UInt8,3} && x == ds[16:18].image && y == 15:17
    @test first(DataLoader((ds["image"], ds["id"]); batchsize = 3)) == values(ds[1:3])
    # As the manual has it for MLUtils' own workers.
    @test vcat((b.id for b in DataLoader(view(ds, train.indices); batchsize = 4, num_workers = 1))...) == ids(train)
    MLUtils.close_dataloader_pool()
end

with_packages(:MLUtils) do
    (; DataLoader, joinobs, mapobs) = MLUtils
    ds = with_format(Dataset((; x = 1:4, v = [1 2 3 4; 5 6 7 8])), NamedTuple)
    for data in (mapobs(batch -> (; x = 100 .* batch.x), ds), (ds, 5:8), joinobs(ds, ds)), collate in (true, false, reverse)
        @test collect(Loader(data; batchsize = 2, collate)) == collect(DataLoader(data; batchsize = 2, collate))
    end
    @test refuses(() -> Loader(joinobs(ds, ds); balance = :x), ArgumentError, "balance", "vcat")
    loader = Loader((ds["v"], ds["x"]); batchsize = 4, num_workers = 1)
    @test only(loader) == (ds[:].v, ds[:].x)
    close(loader)
end

with_packages(:Functors) do
    ds = numbers(3)
    held = (ds, ds["x"], ds.features, DatasetDict("a" => ds), ds.to_iterable_dataset(), Loader(ds))
    mapped = Functors.fmap(x -> x isa Array ? 2x : x, (; held, weight = [1]))
    @test mapped.weight == [2] && all(mapped.held .=== held)
end

with_packages(:MLDataDevices) do
    ds = with_format(Dataset((; x = Float64[1 2 3; 4 5 6], y = [5.0, 7, 9])), NamedTuple)
    loader = Loader(ds; batchsize = 2)
    # A device that converts shows that each batch has been through it.
    moved = MLDataDevices.cpu_device(Float32)(loader)
    @test length(moved) == 2 && typeof.(first(moved).x) == fill(Float32, 2, 2) && [y for (_, y) in moved] == [[5, 7], [9]]
    @test first(moved).y == [5, 7] && state_dict(moved)["position"] == 2 && size(moved) == (2,)
    both = MLDataDevices.cpu_device(Float16)((; moved, weight = [1.0]))
    @test first(both.moved).x isa Matrix{Float16} && both.moved.loader === loader
end

with_packages(:MLDataDevices, :Flux) do
    loader = Loader(with_format(Dataset((; x = Float64[1 2 3; 4 5 6], y = [5.0, 7, 9])), NamedTuple); batchsize = 2)
    moved = MLDataDevices.cpu_device(Float32)(loader)
    @test collect(Flux.gpu(loader)) == collect(Flux.cpu(loader)) == collect(loader)
    model = Flux.Dense(2 => 1)
    loss(model, (x, y)) = Flux.mse(vec(model(x)), y)
    state = Flux.setup(Flux.Adam(0.1), model)
    foreach(_ -> Flux.train!((m, batch) -> loss(m, batch), model, moved, state), 1:300)
    @test loss(model, first(moved)) < 0.05
end

with_packages(:Tables) do
    ds = Dataset([(; a = 1, b = "x"), (; a = 2, b = missing)])
    @test Tables.istable(ds) && Tables.schema(ds).names == (:a, :b) && Tables.schema(ds).types == (Int, Union{Missing,String})
    @test isequal(Tables.rowtable(ds), [(; a = 1, b = "x"), (; a = 2, b = missing)])
    @test Tables.columntable(with_format(ds, nothing)).a == [1, 2]
    @test Tables.columnnames(ds) == [:a, :b] && Tables.getcolumn(ds, :a) == [1, 2] && isequal(Tables.getcolumn(ds, 2), ["x", missing])
    @test Tables.matrix(with_format(ds, NamedTuple; columns = [:a])) == [1; 2;;]
end

with_packages(:DataFrames) do
    frame = DataFrames.DataFrame(n = Int8[1, 2], day = [Date(2020), missing], s = ["a", "b"])
    back = DataFrames.DataFrame(Dataset(frame))
    @test isequal(back, frame) && back.n isa Vector{Int8}
end

with_packages(:CSV) do
    frame = (n = Int8[1, 2], day = [Date(2020), missing], s = ["a", "b"])
    text = String(take!(CSV.write(IOBuffer(), Dataset(frame))))
    @test text == "n,day,s\n1,2020-01-01,a\n2,,b\n"
    @test Dataset(CSV.File(IOBuffer(text)))[1] == Dict("n" => 1, "day" => Date(2020), "s" => "a")
end

with_packages(:ImageCore) do
    (; Gray, N0f8, RGB) = ImageCore
    pixels = np.zeros((5, 6, 3), "uint8")
    pixels[0, 5, 0] = 255  # red, at the top right
    ds = as_julia(media.files(pylist([media.encode(pixels), media.encode(pixels)])))
    picture = HFD.to_image(ds[1]["x"])
    @test picture isa Matrix{RGB{N0f8}} && size(picture) == (5, 6) && findall(==(RGB(1, 0, 0)), picture) == [CartesianIndex(1, 6)]
    @test HFD.to_image(ds[:]["x"]) == cat(picture, picture; dims = 3) && HFD.to_image(ds["x"]) == [picture, picture]
    grey = pictures(4)
    @test HFD.to_image(grey[2]["image"]) == fill(Gray(reinterpret(N0f8, 0x01)), 3, 2)
    @test size(HFD.to_image(grey[:]["image"]; batched = true)) == (3, 2, 4)
    colours = py2jl(with_format(ds, nothing)[1]["x"])
    @test eltype(colours) == RGB{N0f8} && HFD.to_image(colours) == picture
    for image in (picture, Gray.(picture), Gray{ImageCore.N0f16}.(picture), ImageCore.RGBA.(picture), RGB{Float32}.(picture))
        for column in ([image, image], cat(image, image; dims = 3))
            @test HFD.to_image(Dataset((; x = column))[2]["x"]) == image
        end
    end
end

with_packages(:ImageCore) do
    (; Gray, N0f8, RGB), (; Grayscale, Normalize, Resize) = ImageCore, HFD.Vision
    pixels = np.zeros((5, 6, 3), "uint8")
    pixels[0, 5, 0] = 255
    ds = as_julia(media.files(pylist([media.encode(pixels), media.encode(pixels)])))
    picture = [RGB{N0f8}((y, x) == (1, 6), 0, 0) for y in 1:5, x in 1:6]
    transformed(recipe...) = HFD.with_image_transforms(ds, :x, [Resize((5, 6)), recipe...])
    @test HFD.to_image(transformed()[1]["x"]) == picture && HFD.to_image(transformed()[:]["x"]) == cat(picture, picture; dims = 3)
    @test HFD.to_image(transformed()["x"]) == [picture, picture]
    @test HFD.to_image(transformed(Grayscale())[1]["x"]; batched = false) isa Matrix{Gray{N0f8}}
    mean, std = (0.5, 0.25, 0.5), (0.25, 0.5, 0.5)
    @test HFD.to_image(transformed(Normalize(mean, std))[1]["x"]; mean, std) == picture
    @test HFD.to_image(transformed(Normalize(0.5, 0.25))[1]["x"]) == picture
    @test size(HFD.to_image(HFD.with_image_transforms(ds, :x; views = (; v = (4, [Resize((5, 6))])))[:]["v"])) == (5, 6, 4, 2)
    @test size(HFD.to_image(zeros(UInt8, 6, 5, 3); batched = true)) == (5, 6, 3)
end

with_packages(:MLUtils) do
    (; joinobs, mapobs, oversample) = MLUtils
    ds = with_format(HFD.with_image_transforms(as_julia(pyimport("augmented").scenes()), :image, [HFD.Vision.RandomCrop(8)]), NamedTuple)
    images(pick, data; batchsize = 4, kwargs...) = stack(image for batch in Loader(data; batchsize, seed = 0, kwargs...) for image in pick(batch))
    in_batch(batch) = eachslice(batch.image; dims = 4)
    expected = images(in_batch, ds)
    @test images(in_batch ∘ first, (ds, 1:12)) == images(in_batch ∘ first, (ds, 1:12); batchsize = 5, parallel = 2) == expected
    @test images(in_batch ∘ last, (ds, ds)) != expected
    @test images(rows -> [row.image for row in rows], joinobs(view(ds, 1:5), view(ds, 6:12))) == expected
    balanced = oversample(ds, (1:12) .< 3)
    @test images(in_batch ∘ first, balanced) == images(in_batch ∘ first, balanced; batchsize = 3) != images(in_batch ∘ first, balanced; seed = 1)
end

with_packages(:MLUtils) do
    ds = Dataset((; a = [1, 3, 10, 20], y = ["p", "q", "p", "p"])).class_encode_column("y")
    train, test = MLUtils.splitobs(ds; at = 0.5)
    scaled = HFD.with_matrix(train, :x, [:a]; standardize = true)
    @test scaled[:]["x"] == [-1 1] && HFD.with_matrix(test, :x, [:a]; standardize = HFD.matrix_statistics(scaled, :x))[:]["x"] == [8 18]
    @test class_counts(test, :y) == Dict("p" => 2, "q" => 0) && with_format(test, NamedTuple)[1].a == 10
    @test size(with_images(MLUtils.kfolds(pictures(6), 3) |> first |> last, :image; size = (4, 5))[:]["image"]) == (5, 4, 2)
end

with_packages(:Tables) do
    values = rand(Float32, 3, 40)
    wide = Dataset(Tables.table(values))
    @test Tables.matrix(wide) == values && first(Tables.rows(wide)).Column40 == values[1, 40] && Tables.columns(wide).Column2 == values[:, 2]
    @test !(Tables.columns(wide) isa NamedTuple) && Tables.schema(wide).types == ntuple(_ -> Float32, 40)
    @test Tables.columntable(wide).Column3 == values[:, 3]
end

with_packages(:CategoricalArrays, :DataFrames) do
    (; categorical, levels), (; DataFrame) = CategoricalArrays, DataFrames
    frame = DataFrame(size = categorical(["large", missing, "small"]; levels = ["small", "medium", "large"]), n = 1:3)
    ds = Dataset(frame)
    @test isequal(ds["size"], [2, missing, 0]) && class_names(ds, :size) == ["small", "medium", "large"]
    back = DataFrame(categorical(ds))
    @test isequal(back, frame) && levels(back.size) == levels(frame.size) && back.n isa Vector{Int}
    @test isequal(Dataset(row for row in eachrow(frame))[:], ds[:]) && Dataset((; l = [frame.size[[1]]]))[1]["l"] == ["large"]
    # Each batch numbers its own levels.
    relabel(names) = map(batch -> (; c = categorical(names[batch["x"].+1]; levels = unique(names[batch["x"].+1]))), numbers(4); batched = true, batch_size = 2)
    @test categorical(relabel(["a", "b", "b", "a"]), :c) == ["a", "b", "b", "a"]
    @test refuses(() -> relabel(["a", "b", "c", "a"]), Exception, "no class 'c'")
end

# In processes of its own, also since JLD2 loads Julia's OpenSSL, which cannot follow an older one of Python's.
@testset "JLD2" begin
    Base.find_package("JLD2") === nothing && return @test_skip "JLD2"
    start = """
    using JLD2, HuggingFaceDatasets
    file, ds = $(repr(tempname() * ".jld2")), with_format(Dataset((; x = [3, 1, 2])), NamedTuple)
    loader = HuggingFaceDatasets.set_epoch!(Loader(ds; batchsize = 2, shuffle = true, seed = 0), 2)
    """
    run_julia(start * """jldsave(file; run = (; ds, loader), column = ds["x"], splits = DatasetDict("a" => ds), both = [ds, ds], ds.features)""")
    @test "true true" == run_julia(start * """
    saved = load(file)
    print(saved["run"].ds[:] == saved["splits"]["a"][:] == saved["both"][2][:] == ds[:] && saved["column"] == [3, 1, 2], " ")
    print(collect(saved["run"].loader) == collect(loader) && saved["features"] == ds.features)
    """)
end
