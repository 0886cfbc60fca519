# Runs every test_*.jl under this folder, or those whose paths hold one of the arguments.
using Test

# Set before Python starts: no network, and nothing left in the user's caches.
ENV["HF_HOME"], ENV["HF_HUB_OFFLINE"], ENV["HF_DATASETS_DISABLE_PROGRESS_BARS"] = mktempdir(), "1", "1"
foreach(name -> delete!(ENV, name), ["HF_DATASETS_CACHE", "HF_HUB_CACHE", "HFBRIDGE_CACHE_DIR", "HFBRIDGE_CACHE_BYTES", "HFBRIDGE_STORE_BYTES", "HFBRIDGE_THREADS"])
ENV["HFBRIDGE_SCRATCH_DIR"] = ENV["HF_HOME"]

# Test code runs once, so compiling it well would only take longer.
Base.Experimental.@compiler_options optimize = 0 compile = min infer = false

include("helpers.jl")

files = [relpath(joinpath(folder, name), @__DIR__) for (folder, _, names) in walkdir(@__DIR__) for name in names if startswith(name, "test_")]
filter!(file -> isempty(ARGS) || any(occursin(file), ARGS), files)
@testset "HuggingFaceDatasets" verbose = true begin
    for file in files
        println("==> Julia: ", file)
        @testset "$file" include(file)
    end
end
