# Containers whose element type is as narrow as their values allow.

function common_type(values::Vector{Any})
    isempty(values) && return Any
    T = Union{}
    for value in values
        value isa T || (T = Base.promote_typejoin(T, typeof(value)))
    end
    return T
end

narrow(values::Vector{Any}) = copyto!(Vector{common_type(values)}(undef, length(values)), values)

narrow(keys::Vector, values::Vector{Any}) = fill_dict!(Dict{eltype(keys),common_type(values)}(), keys, values)

function fill_dict!(dict::Dict, keys::Vector, values::Vector{Any})
    for i in eachindex(keys, values)
        dict[keys[i]] = values[i]
    end
    return dict
end

# Joining types costs more than reading a row, so the latest answer is kept.
mutable struct Narrower
    @atomic latest::Pair{Vector{Any},Any}  # the types of some values, and an empty Dict for them
end

Narrower() = Narrower(Pair{Vector{Any},Any}(Any[], Dict{String,Any}()))

function (narrower::Narrower)(keys::Vector{String}, values::Vector{Any})
    types, model = @atomic narrower.latest
    if length(types) != length(values) || !all(i -> typeof(values[i]) === types[i], eachindex(types))
        model = Dict{String,common_type(values)}()
        @atomic narrower.latest = Pair{Vector{Any},Any}(Any[typeof(v) for v in values], model)
    end
    return dict_like(model, keys, values)
end

dict_like(model::Dict, keys::Vector{String}, values::Vector{Any}) = fill_dict!(empty(model), keys, values)
