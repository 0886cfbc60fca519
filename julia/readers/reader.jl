"""
Gathers one column from the buffers that the Python core describes. Positions count from 0 over all
chunks, and the plan has checked them.

| method                        | required | meaning                                               |
|:------------------------------|:---------|:------------------------------------------------------|
| `Reader(::Val{kind}, spec)`   | yes      | build it from the dict that Python's `describe` gives |
| `take(r, positions)`          | yes      | a batch that the caller owns                          |
| `isdense(r)`                  | no       | whether a batch is one array, with the rows last      |
| `cells(r, positions)`         | no       | the batch as a vector of cells                        |
| `cell(r, position)`           | no       | one value                                             |
| `take_runs(r, starts, stops)` | no       | `take` for runs of neighbours within one chunk each   |
| `start(r, positions)`         | no       | work for `finish`, which any thread can then run      |
"""
abstract type Reader end

Reader(spec::Py) = Reader(Val(Symbol(as_string(spec["kind"]))), spec)::Reader

isdense(::Reader) = false

cells(r::Reader, positions::Vector{Int}) = slices(take(r, positions))

cell(r::Reader, position::Int) = only(cells(r, [position]))

take_runs(r::Reader, starts::Vector{Int}, stops::Vector{Int}) = take(r, expand_runs(starts, stops))

start(::Reader, ::Vector{Int}) = nothing

function expand_runs(starts::Vector{Int}, stops::Vector{Int})
    positions = sizehint!(Int[], sum(stops) - sum(starts))
    for i in eachindex(starts, stops)
        append!(positions, starts[i]:stops[i]-1)
    end
    return positions
end

"The size of one row of a dense batch."
row_size(batch::Array) = Base.front(size(batch))

"A copy of each row of a batch."
slices(batch::Vector) = batch

function slices(batch::Array{T,N}) where {T,N}
    dims = row_size(batch)
    width = prod(dims)
    return Array{T,N - 1}[copyto!(Array{T}(undef, dims), 1, batch, (i - 1) * width + 1, width) for i in axes(batch, N)]
end
