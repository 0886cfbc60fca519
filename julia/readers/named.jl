"The `NamedTuple` format. Entries that are in `order` come first, in that order."
struct Named
    order::Vector{Symbol}
end

function named(format::Named, names::Vector{String}, values::Vector{Any})
    keys = map(Symbol, names)
    isempty(format.order) && return NamedTuple{(keys...,)}((values...,))
    order = sortperm(Int[something(findfirst(==(key), format.order), typemax(Int)) for key in keys]; alg = InsertionSort)
    return NamedTuple{(keys[order]...,)}((values[order]...,))
end

# For a batch that Python has read.
function (format::Named)(batch::Py)
    names = as_strings(batch)
    return named(format, names, Any[to_julia(batch[name], missing) for name in names])
end

"Whether a transform only gives Julia values, which our readers then give in its place."
is_julia_format(@nospecialize(transform)) = transform === py2jl || transform isa Named

"A row or a batch of a Julia format. `narrower` makes the dictionaries."
function assemble(@nospecialize(format), narrower::Narrower, names::Vector{String}, values::Vector{Any})
    return format isa Named ? named(format, names, values) : narrower(names, values)
end
