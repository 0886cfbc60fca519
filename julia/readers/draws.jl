"An image's random numbers depend on the key and on its own place alone."
struct Draws
    key::UInt64
    places::Vector{Int}
end

python_draws(draws::Draws) = bridge().Draws(draws.key, int_numpy(draws.places))
python_draws(::Nothing) = pybuiltins.None

part(draws::Draws, some) = Draws(draws.key, draws.places[some])
part(::Nothing, _) = nothing

"The draws of a loader's batch, for the datasets that its transform reads, and how many have been taken."
mutable struct Drawing
    const draws::Draws
    taken::Int
end

const DRAWING = :HuggingFaceDatasets_drawing

"`f()`, in which reads take these draws. If they `are_used` already, they take others that follow from them."
function drawing(f, draws::Union{Nothing,Draws}, are_used::Bool)
    (draws === nothing || isempty(draws.places)) && return f()
    return task_local_storage(f, DRAWING, Drawing(draws, are_used * length(draws.places)))
end

"""
For a read that no loader has planned. Inside a loader's transform, rows take the batch's places in
turn, whether they are read together or one by one. Each further round gets places of its own.
"""
function fresh_draws(count::Int)
    current = get(task_local_storage(), DRAWING, nothing)::Union{Nothing,Drawing}
    current === nothing && return Draws(rand(UInt64), 0:count-1)
    (; key, places), taken = current.draws, current.taken
    current.taken += count
    return Draws(key, Int[places[i%length(places)+1] + (i ÷ length(places)) << 44 for i in taken:taken+count-1])
end
