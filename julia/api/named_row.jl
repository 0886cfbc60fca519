# What `map` and `filter` give their function in the `NamedTuple` format.

"""
A row or batch that reads as a named tuple, as in `row.x` and `(; row..., y = 1)`. It is also the
dictionary that the other formats give, so that `row["x"]` works in all of them, and it iterates
over pairs as that does.
"""
struct NamedRow <: AbstractDict{String,Any}
    cells::Dict{String,Any}
    order::Vector{String}
end

dict_of(row::NamedRow) = getfield(row, :cells)

"Strings, among which a `Symbol` is found too."
struct RowNames <: AbstractVector{String}
    names::Vector{String}
end

Base.size(names::RowNames) = size(names.names)
Base.getindex(names::RowNames, i::Int) = names.names[i]
Base.in(name::Symbol, names::RowNames) = string(name) in names.names

function Base.keys(row::NamedRow)
    known = filter(in(keys(dict_of(row))), getfield(row, :order))
    return RowNames(length(known) == length(row) ? known : union!(known, keys(dict_of(row))))
end

entry_key(name) = name isa Symbol ? string(name) : name

Base.length(row::NamedRow) = length(dict_of(row))
Base.iterate(row::NamedRow, (names, i) = (keys(row), 1)) = i > length(names) ? nothing : (Pair{String,Any}(names[i], row[names[i]]), (names, i + 1))
Base.haskey(row::NamedRow, name) = haskey(dict_of(row), entry_key(name))
Base.get(row::NamedRow, name, default) = get(dict_of(row), entry_key(name), default)
Base.get(default::Base.Callable, row::NamedRow, name) = get(default, dict_of(row), entry_key(name))
Base.setindex!(row::NamedRow, value, name::Name) = (dict_of(row)[string(name)] = value; row)
Base.delete!(row::NamedRow, name) = (delete!(dict_of(row), entry_key(name)); row)
Base.pop!(row::NamedRow, name, default...) = pop!(dict_of(row), entry_key(name), default...)
Base.copy(row::NamedRow) = NamedRow(copy(dict_of(row)), getfield(row, :order))
Base.getproperty(row::NamedRow, name::Symbol) = row[name]
Base.setproperty!(row::NamedRow, name::Symbol, value) = row[name] = value
Base.propertynames(row::NamedRow, ::Bool = false) = map(Symbol, keys(row))
Base.NamedTuple(row::NamedRow) = NamedTuple{(propertynames(row)...,)}(((row[name] for name in keys(row))...,))
Base.merge(named::NamedTuple, row::NamedRow) = merge(named, NamedTuple(row))
Base.merge(row::NamedRow, named::NamedTuple, others...) = merge(NamedTuple(row), named, others...)

# These mean nothing for pairs, so they take the cells, as with a named tuple.
const NullTest = Union{typeof(ismissing),typeof(!ismissing),typeof(isnothing),typeof(!isnothing)}

for f in (:any, :all, :count)
    @eval Base.$f(test::NullTest, row::NamedRow) = $f(test, values(row))
end

Base.skipmissing(row::NamedRow) = skipmissing(values(row))
Base.getindex(row::NamedRow, i::Integer) = row[keys(row)[i]]
Base.indexed_iterate(row::NamedRow, i::Int, _ = 1) = row[i], i + 1
Base.rest(row::NamedRow, i::Int) = Tuple(NamedTuple(row))[i:end]

for f in (:(==), :isequal)
    @eval Base.$f(row::NamedRow, named::NamedTuple) = $f(NamedTuple(row), named)
    @eval Base.$f(named::NamedTuple, row::NamedRow) = $f(row, named)
end

"A function of `map` or `filter`, and the format of its dataset."
struct TakesNamed
    f::Any
    format::Named
end

"`f` of these cells, as the first kind of row that it has a method for. `names` are in stored order."
function call_named((; f, format)::TakesNamed, names::Vector{String})
    order = sort(names; by = name -> something(findfirst(==(Symbol(name)), format.order), typemax(Int)), alg = InsertionSort)
    function call(cells::Dict{String,Any}, args...; kwargs...)
        row = NamedRow(cells, order)
        given = applicable(f, row, args...) ? row : applicable(f, cells, args...) ? cells : NamedTuple(row)
        answer = f(given, args...; kwargs...)
        return answer === given ? cells : answer
    end
end
