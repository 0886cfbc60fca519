# A loop over each pixel, written in the body of the loop over batches: MNIST_SOURCE

include("../harness.jl")

image_of(batch::NamedTuple) = batch.image
image_of(batch::Dict) = batch["image"]

function pixel_sum(batches)
    total = 0
    for batch in batches
        image = image_of(batch)
        for n in axes(image, 3), y in axes(image, 2), x in axes(image, 1)
            total += image[x, y, n]
        end
    end
    return total
end

summing(batches) = Pass(() -> (Dict("sum" => [pixel_sum(batches())]) for _ in 1:1))

let ds = load_dataset(only(ARGS); split = "train"), typed = with_format(ds, NamedTuple), arrays = typed[:]
    plain() = (map(values -> bare_gather(values, rows), arrays) for rows in Iterators.partition(randperm(length(ds)), BATCH))
    serve([
        "pixels: plain arrays" => summing(plain),
        "pixels: Loader, NamedTuple" => summing(Returns(shuffling(typed))),
        "pixels: Loader, Dict" => summing(Returns(shuffling(ds))),
    ])
end
