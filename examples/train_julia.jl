# Train a softmax classifier in plain Julia: scripts/julia examples/train_julia.jl HUB_NAME_OR_FOLDER
using HuggingFaceDatasets

splits = with_format(load_dataset(only(ARGS)), NamedTuple)
for (name, split) in splits
    println("$name: $(length(split)) images, whose pixels sum to $(sum(Int, split[:].image))")
end

# One column of pixels per image. Class ids count from 0.
prepare((; image, label)) = reshape(image, :, length(label)) ./ 255.0f0, label .+ 1

function train(ds)
    classes = ds.features["label"].num_classes
    W, b = zeros(Float32, classes, length(ds[1].image)), zeros(Float32, classes)
    loader = Loader(ds; batchsize = 128, shuffle = true, seed = 0, transform = prepare)
    for _ in 1:max(5, 1000 ÷ length(loader)), (x, y) in loader
        scores = W * x .+ b
        odds = exp.(scores .- maximum(scores; dims = 1))
        errors = (odds ./ sum(odds; dims = 1) .- ((1:classes) .== y')) ./ length(y)
        W -= 0.3f0 * errors * x'
        b -= 0.3f0 * vec(sum(errors; dims = 2))
    end
    return W, b
end

W, b = train(splits["train"])
x, y = prepare(splits["test"][:])
right = count(argmax.(eachcol(W * x .+ b)) .== y)
println("Julia test accuracy: $(round(100 * right / length(y); digits = 2))%")
