# The Julia contestants on augmented photos: SOURCE

include("../harness.jl")

using HuggingFaceDatasets.Vision

const RECIPE = [RandomResizedCrop(224), RandomHorizontalFlip(), Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]

load() = datasets.load_from_disk(only(ARGS))

function loader(hf::Py; store = true, parallel = true, buffer = true)
    ds = with_image_transforms(with_images(with_format(Dataset(hf), "julia"), "image"; store), "image", RECIPE)
    return Loader(ds; batchsize = 64, shuffle = true, seed = 0, parallel, buffer)
end

"Each pass is epoch 0, so that all must give the same batches."
function again(loader, variables...)
    return Pass(() -> with_environment(() -> (HuggingFaceDatasets.set_epoch!(loader, 0); loader), variables...))
end

entries = Pair{String,Any}["filling the store" => afresh(loader, load), "later epochs, no buffer" => again(loader(load(); buffer = false))]
for (state, store) in ("store off" => false, "later epochs" => true)
    both = loader(load(); store)
    push!(entries, state => again(both), "$state, no kernels" => again(both, "HFBRIDGE_KERNELS" => "off"),
        "$state, Python's pool" => again(loader(load(); store, parallel = false)),
        "$state, one thread" => again(loader(load(); store, parallel = false), "HFBRIDGE_THREADS" => "1"))
end
serve(["photos: $name" => pass for (name, pass) in entries])
