"Strings (`T` is `String`) and bytes."
struct Text{T} <: Reader
    bounds::Bounds
    origin::Int
    dense::Bool  # Julia stored them from arrays, so rectangular lists of them are arrays again
end

function Reader(::Val{:text}, spec::Py)
    origin, T = as_int(spec["address"]), pytruth(spec["utf8"]) ? String : Vector{UInt8}
    return Text{T}(Bounds(spec["bounds"], origin), origin, pytruth(spec.get("dense")))
end

isdense(r::Text) = r.dense

function take(r::Text{T}, positions::Vector{Int}) where {T}
    starts, stops = runs(r.bounds, positions)::NTuple{2,Vector{Int}}
    return T[read_text(T, r.origin + starts[i], stops[i] - starts[i]) for i in eachindex(starts)]
end

read_text(::Type{Vector{UInt8}}, address::Int, count::Int) = copy_from(address, UInt8, (count,))

function read_text(::Type{String}, address::Int, count::Int)
    text = unsafe_string(reinterpret(Ptr{UInt8}, address), count)
    return isvalid(text) ? text : throw(BadCell())
end
