# Train a small CNN on augmented images, in plain Julia: scripts/julia examples/train_cnn.jl IMAGE_FOLDER
#
# The folder holds train/CLASS/*.jpg and test/CLASS/*.jpg, of any sizes. shapes.py draws one. Batches
# are (width, height, channels, N), so a Flux model takes them as they are.
using HuggingFaceDatasets, HuggingFaceDatasets.Vision, Random

normalize = Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
recipes = Dict(
    "train" => [RandomResizedCrop(32; scale = (0.5, 1)), RandomHorizontalFlip(), TrivialAugmentWide(), normalize,
        RandomErasing(0.1), RandomChoice([MixUp(alpha = 0.2), CutMix(alpha = 0.2)])],
    "test" => [Resize(36), CenterCrop(32), normalize])
splits = with_format(with_image_transforms(load_dataset(only(ARGS)), "image", recipes; labels = "label"), NamedTuple)

# The model is one convolution, the maximum of each filter over the image, and a linear layer.
const KERNEL, FILTERS = 7, 48

"Each window of each image as a column, so that the convolution is a product of matrices."
function windows(images)
    starts = 1:2:size(images, 1)-KERNEL+1
    return [images[x+i, y+j, c, n] for i in 0:KERNEL-1, j in 0:KERNEL-1, c in 1:3, x in starts, y in starts, n in axes(images, 4)]
end

prepare((; image, label)) = reshape(windows(image), 3KERNEL^2, :, size(image, 4)), label

function forward((filters, head, bias), x)
    maps = reshape(filters * reshape(x, size(x, 1), :), FILTERS, :, size(x, 3))
    features, peaks = dropdims.(findmax(maps; dims = 2); dims = 2)
    return head * features .+ bias, features, peaks
end

"`y` has a column of class shares for each image, as mixing makes them."
function gradients(model, x, y)
    scores, features, peaks = forward(model, x)
    odds = exp.(scores .- maximum(scores; dims = 1))
    errors = (odds ./ sum(odds; dims = 1) .- y) ./ size(y, 2)
    of_filters = zero(model.filters)
    for (peak, error) in zip(peaks, model.head' * errors)
        @views of_filters[peak[1], :] .+= error .* x[:, peak[2], peak[3]]
    end
    return of_filters, errors * features', vec(sum(errors; dims = 2))
end

function train(ds)
    rng, classes = Xoshiro(0), ds.features["label"].num_classes
    model = (; filters = randn(rng, Float32, FILTERS, 3KERNEL^2) / 30, head = zeros(Float32, classes, FILTERS), bias = zeros(Float32, classes))
    loader = Loader(ds; batchsize = 32, shuffle = true, seed = 0, transform = prepare, parallel = true)
    for _ in 1:30, (x, y) in loader
        foreach((weights, gradient) -> weights .-= 0.03f0 .* gradient, values(model), gradients(model, x, y))
    end
    return model
end

model = train(splits["train"])
right = sum(Loader(splits["test"]; batchsize = 64, transform = prepare)) do (x, y)
    count(argmax.(eachcol(first(forward(model, x)))) .== y .+ 1)
end
println("Julia test accuracy: $(round(100 * right / length(splits["test"]); digits = 2))%")
