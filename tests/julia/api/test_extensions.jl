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

with_packages(:Tables) do
    ds = Dataset([(; a = 1, b = "x"), (; a = 2, b = missing)])
    @test Tables.istable(ds) && Tables.schema(ds).names == (:a, :b) && Tables.schema(ds).types == (Int, Union{Missing,String})
    @test isequal(Tables.rowtable(ds), [(; a = 1, b = "x"), (; a = 2, b = missing)])
    @test Tables.columntable(with_format(ds, nothing)).a == [1, 2]
end

with_packages(:DataFrames, :CSV) do
    frame = DataFrames.DataFrame(n = Int8[1, 2], day = [Date(2020), missing], s = ["a", "b"])
    back = DataFrames.DataFrame(Dataset(frame))
    @test isequal(back, frame) && back.n isa Vector{Int8}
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
end
