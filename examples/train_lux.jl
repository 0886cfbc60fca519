# Train a Lux model on a device, if there is one: julia examples/train_lux.jl DATASET
#
# The dataset has the splits "train" and "test", with an `image` and a `label`. digits.py writes one.
# It needs Lux, Optimisers and Zygote.
using HuggingFaceDatasets, Lux, Optimisers, Random, Zygote

splits = with_format(load_dataset(only(ARGS)), NamedTuple)
const CLASSES = splits["train"].features["label"].num_classes
const device = gpu_device()

prepare((; image, label)) = reshape(image, :, length(label)) ./ 255.0f0, Float32.((0:CLASSES-1) .== label')

function train(ds)
    model = Dense(length(ds[1].image) => CLASSES)
    state = Training.TrainState(model, device(Lux.setup(Xoshiro(0), model))..., Adam(0.02f0))
    loader = device(Loader(ds; batchsize = 64, shuffle = true, seed = 0, transform = prepare))
    for _ in 1:5, batch in loader
        _, _, _, state = Training.single_train_step!(AutoZygote(), CrossEntropyLoss(; logits = true), batch, state)
    end
    return state
end

(; model, parameters, states) = train(splits["train"])
right = sum(device(Loader(splits["test"]; batchsize = 256, transform = prepare))) do (x, y)
    sum(y[argmax(first(model(x, parameters, Lux.testmode(states))); dims = 1)])
end
println("Lux test accuracy: $(round(100 * right / length(splits["test"]); digits = 2))%")
