using HuggingFaceDatasets.Vision
using Random: seed!

const IMAGE_DRAWS = py2jl(pyimport("json").loads(read(joinpath(ROOT, "tests", "golden", "images.json"), String)))
const SCENES = pyimport("augmented").scenes()
const RECIPE = [RandomResizedCrop((12, 14); interpolation = :nearest), RandomHorizontalFlip(), RandomVerticalFlip(), RandomCrop((10, 12))]

augmented(ds = as_julia(SCENES)) = with_image_transforms(ds, "image", RECIPE; masks = ["mask"], boxes = Dict("objects.bbox" => "xywh"))
shuffled(ds; settings...) = Loader(ds; batchsize = 4, shuffle = true, seed = 7, settings...)
all_images(batches) = cat(xs(batches, "image")...; dims = 4)

function with_kernels(f, setting)
    environ = pyimport("os").environ
    environ["HFBRIDGE_KERNELS"] = setting
    try
        f()
    finally
        environ.pop("HFBRIDGE_KERNELS")
    end
end

@testset "golden draws, kernels $kernels, parallel $parallel" for kernels in ("on", "off"), parallel in (false, true)
    with_kernels(kernels) do
        for golden in IMAGE_DRAWS
            images = all_images(set_epoch!(shuffled(augmented(); parallel, seed = golden["seed"]), golden["epoch"]))
            @test images isa Array{UInt8,4} && size(images) == (12, 10, 3, 12)
            @test [[images[1, 1, :, n]; images[end, end, :, n]] for n in 1:12] == golden["corners"]
        end
    end
end

@testset "the batches of Python" begin
    bridge, python_side = pyimport("hfbridge"), pyimport("augmented")
    ds = bridge.Dataset(SCENES).with_image_transforms("image", python_side.RECIPE; masks = pylist(["mask"]), boxes = python_side.FOLLOWERS["boxes"])
    expected = map(py2jl, bridge.Loader(ds; batch_size = 4, shuffle = true, seed = 7))
    foreach(batch -> batch["image"] = permutedims(batch["image"], (2, 3, 1, 4)), expected)
    @test collect(shuffled(augmented())) == expected
    @test collect(shuffled(augmented(); parallel = true)) == expected
    @test collect(shuffled(deserialize(seekstart((io = IOBuffer(); serialize(io, augmented()); io))))) == expected

    stream, in_order = augmented(as_julia(SCENES).to_iterable_dataset()), collect(shuffled(augmented(); shuffle = false))
    @test collect(shuffled(stream; shuffle = false, parallel = true)) == in_order
    on_a_worker = shuffled(stream; shuffle = false, num_workers = 1)
    @test collect(on_a_worker) == in_order
    close(on_a_worker)

    ranks = [collect(shuffled(augmented(); batchsize = 2, rank, world_size = 2)) for rank in 0:1]
    @test all_images(batch for step in zip(ranks...) for batch in step) == all_images(expected)
    stopped = shuffled(augmented(); parallel = true)
    first(stopped)
    @test collect(load_state_dict!(shuffled(augmented()), state_dict(stopped))) == expected[2:end]
end

@testset "reads outside a loader" begin
    ds = augmented()
    @test (seed!(1); ds[1:8]) == (seed!(1); ds[1:8]) != ds[1:8]
    @test size(ds[3]["image"]) == (12, 10, 3) && size(ds[3]["mask"]) == (12, 10)
    @test size.(ds["image"][1:2]) == fill((12, 10, 3), 2) && size(ds[Int[]]["image"]) == (12, 10, 3, 0)
    floats = with_image_transforms(as_julia(SCENES), :image, [Normalize(0.5, 0.25)])[1:2]["image"]
    @test floats isa Vector{Array{Float32,3}} && size.(floats) == [(50, 30, 3), (45, 33, 3)]
    @test floats[2][:, 1, 2] ≈ ((0:44) ./ 255 .- 0.5) ./ 0.25
    @test with_image_transforms(pictures(2), "image", [ToFloat()])[:]["image"] == cat(zeros(2, 3, 1), fill(1.0f0 / 255, 2, 3, 1); dims = 4)
    splits = DatasetDict("train" => as_julia(SCENES), "test" => as_julia(SCENES))
    splits = with_image_transforms(splits, "image", Dict("train" => RECIPE, "test" => [CenterCrop(5)]))
    @test [size(splits[name][1]["image"]) for name in ("train", "test")] == [(12, 10, 3), (5, 5, 3)]
    @test refuses(() -> Resize(0), ArgumentError, "size")
    @test refuses(() -> with_image_transforms(ds, "id", RECIPE), ArgumentError, "not an Image")
end

@testset "bad images, parallel $parallel" for parallel in (false, true)
    flipped(ds) = with_image_transforms(ds, "image", [RandomCrop(3; padding = 1, fill = 99)])
    for ds in (pictures(8; bad = [6]), flipped(pictures(8; bad = [6])))
        @test thrown(() -> collect(Loader(ds; batchsize = 4, parallel))).row == 6
    end
    skipping = Loader(flipped(pictures(8; bad = [6])); batchsize = 4, seed = 0, on_error = :skip, parallel)
    whole = all_images(Loader(flipped(pictures(8)); batchsize = 4, seed = 0))
    @test (@test_logs (:warn,) all_images(skipping)) == whole[:, :, :, [1:5; 7:8]]
end

@testset "parallel decodes while Python's thread is busy" begin
    if Threads.nthreads() > 1 && pyimport("hfbridge.media.images.native").library() |> pytruth
        for ds in (augmented(), with_images(pictures(12), "image"; store = false))
            done = Threads.Atomic{Int}(0)
            first(shuffled(ds; parallel = 2, prefetch = 2, transform = _ -> Threads.atomic_add!(done, 1)))
            deadline = time() + 60
            while done[] < 3 && time() < deadline  # never yields, as a training step does not
                GC.safepoint()
            end
            @test done[] == 3
        end
    else
        @test_skip "needs two threads and the kernels"
    end
end

@testset "whole recipes, parallel $parallel" for parallel in (false, true)
    bridge, cases, hf = pyimport("hfbridge"), pyimport("recipes"), pyimport("augmented").labelled()
    vision, ds = pyimport("hfbridge.vision"), as_julia(hf)
    "Python's batches in the torch format, whose axes are those of ours in reverse."
    function pythons(column, recipe; kwargs...)
        transformed = bridge.Dataset(hf).with_image_transforms(column, cases.built(recipe, vision); kwargs...).with_format("torch")
        batches = bridge.Loader(transformed; batch_size = 4, shuffle = true, seed = 7)
        return [Dict(string(name) => py2jl(batch[name].numpy()) for name in batch if pyhasattr(batch[name], "numpy")) for batch in batches]
    end
    agree(ours, theirs, names...) = all(a[name] == b[name] for (a, b) in zip(shuffled(ours; parallel), theirs) for name in names)

    whole = [RandomResizedCrop(12), ColorJitter(0.4, 0.4, 0.2, 0.1), GaussianBlur(5), TrivialAugmentWide(),
        Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)), RandomErasing(0.5), RandomChoice([MixUp(), CutMix()])]
    mixed = with_image_transforms(ds, "image", whole; labels = "label", output = "x")
    @test agree(mixed, pythons("image", cases.WHOLE; labels = "label", output = "x"), "x", "label")
    @test first(shuffled(mixed; parallel))["label"] isa Matrix{Float32}

    paired = with_image_transforms(ds, ["image", "mask"], [RandAugment(), RandomResizedCrop(9)]; params = true)
    @test agree(paired, pythons(pylist(["image", "mask"]), "[RandAugment(), RandomResizedCrop(9)]"; params = true), "image", "mask", "image_crop")

    viewed = with_image_transforms(ds, "image"; views = (; a = (3, [RandomCrop(5), RandomInvert()])))
    views = pydict(a = (3, cases.built("[RandomCrop(5), RandomInvert()]", vision)))
    @test agree(viewed, pythons("image", "[]"; views), "a") && size(viewed[1:2]["a"]) == (5, 5, 3, 3, 2)
end

@testset "a Julia function in a recipe" begin
    recipe(f) = with_image_transforms(as_julia(SCENES), "image", [CenterCrop((10, 12)), f, RandomHorizontalFlip(1)])
    plain = with_image_transforms(as_julia(SCENES), "image", [CenterCrop((10, 12))])[:]["image"]
    @test recipe(image -> image[1:5, :, :])[:]["image"] == plain[5:-1:1, :, :, :]
    noisy = recipe(image -> image .⊻ rand(UInt8))
    @test all_images(shuffled(noisy)) == all_images(shuffled(noisy; parallel = true)) != all_images(shuffled(noisy; seed = 8))
    @test allunique(all_images(shuffled(noisy; shuffle = false))[end, 1, 3, :] .⊻ plain[1, 1, 3, :])
end
