# Datasets of any Julia iterator over rows.

function checked_iterator(x)
    x isa Union{AbstractString,Number} || !applicable(iterate, x) || return x
    throw(ArgumentError("a dataset is made from a NamedTuple, a Dict, a Tables.jl table, an iterator over rows " *
                        "or a datasets.Dataset, not from a $(typeof(x))"))
end

function row_entries(row, number::Int)
    ispy(row) && (row = py2jl(row))
    row isa Dict && return sort!(named_entries(row); by = first)  # it has no order to keep
    row isa Union{AbstractDict,NamedTuple} && return named_entries(row)
    names = row isa Union{Number,AbstractString,AbstractArray,Tuple,Pair,Dated} ? () : propertynames(row)
    isempty(names) && throw(ArgumentError("row $number is a $(typeof(row)), where a NamedTuple, a Dict or a struct was expected"))
    return Pair{String,Any}[string(name) => getproperty(row, name) for name in names]
end

"The columns of rows that count from `number`. A cell that a row lacks is `missing`."
function columns_of_rows(rows, number::Int)
    names, columns, count = String[], Dict{String,Vector{Any}}(), 0
    for row in rows
        for (name, value) in row_entries(row, number + count)
            column = get!(() -> (push!(names, name); Any[]), columns, name)
            push!(filled!(column, count), snapshot(value))
        end
        count += 1
    end
    return Pair{String,Any}[name => filled!(columns[name], count) for name in names]
end

"A copy of every array in a cell, as an iterator may reuse them."
snapshot(x) = x
snapshot(x::Base.CodeUnits) = x
snapshot(x::AbstractArray) = isbitstype(nonmissingtype(eltype(x))) || nonmissingtype(eltype(x)) === String ? copy(x) : map(snapshot, x)
snapshot(x::Union{Tuple,NamedTuple}) = map(snapshot, x)
snapshot(x::Dict) = Dict{Any,Any}(name => snapshot(value) for (name, value) in x)
snapshot(x::AbstractDict) = ispy(x) ? x : deepcopy(x)

filled!(column::Vector{Any}, count::Int) = append!(column, Iterators.repeated(missing, count - length(column)))

rows_from(generator, gen_kwargs) = () -> generator(; (Symbol(name) => value for (name, value) in pairs(something(gen_kwargs, (;))))...)

function from_list(rows; kwargs...)
    ispy(rows) && return make(core -> core.Dataset.from_list, (with_python(() -> pylist(rows)),), kwargs)::Dataset
    return from_dict(rows; kwargs...)
end

from_generator(generator; gen_kwargs = nothing, kwargs...) = from_list(rows_from(generator, gen_kwargs)(); kwargs...)

stream_from_generator(generator; gen_kwargs = nothing, kwargs...) = stream_of_rows(rows_from(generator, gen_kwargs); kwargs...)
