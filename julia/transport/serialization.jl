# Datasets serialize by reference to their Arrow files.

struct Pickled
    bytes::Vector{UInt8}
    files::Vector{String}
end

function Pickled(x::Py; lasting::Bool = false)
    pickled, written = with_python() do
        bytes, files, written = bridge().dumps(x, lasting)
        Pickled(as_bytes(bytes), as_strings(files)), as_strings(written)
    end
    isempty(written) ||
        @info "An in-memory dataset was written to a temporary file, which lasts as long as this process" written
    return pickled
end

"Call inside `with_python`."
function unpickle(pickled::Pickled)
    for file in pickled.files
        isfile(file) || error("process $(Distributed.myid()) on $(gethostname()) cannot see $file, a file " *
                              "of this dataset. Keep the dataset on a disk that every worker shares, with " *
                              "`save_to_disk` and `load_from_disk`")
    end
    hfbridge()
    return pyimport("pickle").loads(pybytes(pickled.bytes))
end

Serialization.serialize(s::AbstractSerializer, x::SplitBase) = write_as(s, typeof(x), Pickled(core(x)), handle(x).transform)

function Serialization.deserialize(s::AbstractSerializer, ::Type{T}) where {T<:SplitBase}
    pickled, transform = deserialize(s), deserialize(s)
    return with_python(() -> adopt(unpickle(pickled), Returns(transform)))::T
end

Serialization.serialize(s::AbstractSerializer, x::Splits) = write_as(s, typeof(x), entries(x))
Serialization.deserialize(s::AbstractSerializer, ::Type{Splits{T}}) where {T} = Splits{T}(deserialize(s))

# A column holds addresses in this process, so it goes as its values, and a container as one of vectors.
Serialization.serialize(s::AbstractSerializer, ::Type{Column{T}}) where {T} = serialize(s, Vector{T})
Serialization.serialize(s::AbstractSerializer, ::Type{Column}) = serialize(s, Vector)

function Serialization.serialize(s::AbstractSerializer, column::Column{T}) where {T}
    for holder in being_written(s), i in 1:nfields(holder)
        isdefined(holder, i) && getfield(holder, i) === column || continue
        # Reading would put a vector there unchecked, and crash.
        Vector{T} <: fieldtype(typeof(holder).name.wrapper, i) || throw(ArgumentError(
            "a Column is serialized as a Vector, which the field $(fieldname(typeof(holder), i)) of " *
            "$(nameof(typeof(holder))) cannot hold; declare it as an AbstractVector"))
    end
    serialize(s, collect(column))
end

# A mapped stream carries one of these, whose plan holds addresses too.
Serialization.serialize(s::AbstractSerializer, x::Stepper) = write_as(s, Stepper, (x.step, x.callback))
Serialization.deserialize(s::AbstractSerializer, ::Type{Stepper}) = Stepper(deserialize(s)..., nothing)

Serialization.serialize(s::AbstractSerializer, ::Spares) = write_as(s, Spares)
Serialization.deserialize(::AbstractSerializer, ::Type{Spares}) = Spares()
