@testset "a fixed part of an epoch is kept, parallel $parallel" for parallel in (false, true)
    folder = mktempdir()
    entries() = count(file -> length(file) == 32, [file for (_, _, files) in walkdir(folder) for file in files])
    large(ds) = with_images(ds, "image"; size = (40, 40), mode = "RGB")
    epoch(ds) = cat(xs(Loader(large(ds); batchsize = 3, parallel), "image")...; dims = 4)
    HuggingFaceDatasets.use_cache(folder; max_bytes = 5 * 8192)
    try
        for ds in (pictures(7).to_iterable_dataset(), pictures(7).to_iterable_dataset(), pictures(7))
            @test [unique(image) for image in eachslice(epoch(ds); dims = 4)] == [[n] for n in 0:6]
            @test entries() == 5
        end
        @test refuses(() -> HuggingFaceDatasets.use_cache(folder, -1), ArgumentError, "max_bytes")
    finally
        HuggingFaceDatasets.use_cache(nothing)
    end
    @test !haskey(ENV, "HFBRIDGE_CACHE_DIR")
end
