"""juliacall before torch: the "julia" format, transforms, and the hand-over."""


def main():
    from juliacall import JuliaError
    from juliacall import Main as jl

    # isort: split
    import pickle

    import numpy as np
    import pytest
    import torch

    from hfbridge import Dataset, DatasetDict, Loader

    x = np.arange(24, dtype="uint8").reshape(4, 2, 3)
    ds = Dataset({"x": x, "y": [0.1, 0.2, 0.3, 0.4], "n": [1, None, 3, 4], "s": list("abcd")})
    kind = jl.seval("x -> string(typeof(x))")

    julia = ds.with_format("julia")
    batch = julia[1:3]
    assert julia.format["type"] == julia.shuffle(seed=0).format["type"] == "julia"
    assert kind(batch["x"]) == "Array{UInt8, 3}" and jl.size(batch["x"]) == (3, 2, 2)
    assert np.array_equal(np.asarray(batch["x"]).T, x[1:3])
    assert kind(batch["n"]) == "Vector{Union{Missing, Int64}}"
    assert kind(batch["s"]) == "Vector{String}"
    assert kind(julia[0]["x"]) == "Matrix{UInt8}" and julia[0]["y"] == 0.1
    assert jl.ismissing(julia[1]["n"]) and kind(julia["y"][:]) == "Vector{Float64}"
    assert [jl.size(b["x"]) for b in Loader(julia, 3)] == [(3, 2, 3), (3, 2, 1)]
    assert kind(next(iter(julia.to_iterable_dataset()))["x"]) == "Matrix{UInt8}"
    summed = julia.with_jltransform('b -> (sum(b["x"]; dims = (1, 2)), b["y"])')
    assert jl.size(summed[:][0]) == (1, 1, 4) and summed[1][1] == 0.2

    # The axes are reversed on the way in and back, over the same memory.
    seen = []
    spied = ds.with_batch_transform(lambda b: seen.append(b["x"]) or b)
    result = spied.with_jltransform('b -> (@assert size(b["x"]) == (3, 2, 4); b)')[:]
    assert np.shares_memory(result["x"], seen[0]) and np.array_equal(result["x"], x)
    assert result["s"] == list("abcd") and result["n"].tolist() == [1, None, 3, 4]
    halve = jl.seval('halve(b) = (; x = b["x"] ./ 2f0); halve')
    halved = ds.with_format("torch", columns=["x"]).with_jltransform(halve)
    assert torch.equal(halved[2]["x"], torch.from_numpy(x[2] / np.float32(2)))
    assert torch.equal(pickle.loads(pickle.dumps(halved))[:]["x"], halved[:]["x"])
    with pytest.raises(JuliaError, match="DomainError"):
        ds.with_jltransform("b -> sqrt(-1)")[0]

    handed = ds.shuffle(seed=0).to_julia()
    jl.seval("using HuggingFaceDatasets")
    assert jl.seval("ds -> ds isa Dataset && length(ds) == 4")(handed)
    assert list(jl.seval('ds -> ds[:]["y"]')(handed)) == ds.shuffle(seed=0)["y"].tolist()
    assert jl.seval('d -> d isa DatasetDict && d["a"][1]["s"] == "a"')(DatasetDict(a=ds).to_julia())
    assert isinstance(ds[0]["x"], np.ndarray)
    print("done")


if __name__ == "__main__":
    main()
