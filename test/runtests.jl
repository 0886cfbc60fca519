include("../tests/julia/runtests.jl")
