# Reading what the first release serialized. Its `Loader` had no type parameter, and Serialization
# offers no hook between reading a type's name and reading its parameters.

struct Version1IO <: Base.AbstractPipe
    buffer::IOBuffer
end

Base.pipe_reader(io::Version1IO) = io.buffer
Base.pipe_writer(io::Version1IO) = io.buffer

const Version1 = Serializer{Version1IO}

"""
    deserialize_v1(file)

As `deserialize`, for a file in which release 860d931 serialized a `Loader`.
"""
deserialize_v1(file) = deserialize(Version1IO(IOBuffer(read(file))))

function Serialization.deserialize_datatype(s::Version1, full::Bool)
    # The name, and this module up to the end of its UUID.
    named = sprint(io -> foreach(part -> serialize(Serializer(io), part), (:Loader, @__MODULE__)))
    is_loader = !full && startswith(s.io.buffer, String(codeunits(named)[1:26]))
    return is_loader ? read_as(s, Loader{Any}) : invoke(Serialization.deserialize_datatype, Tuple{AbstractSerializer,Bool}, s, full)
end

function Serialization.deserialize(s::Version1, ::Type{Loader{Any}})
    return read_fields(s, 16) do dataset, fields...
        Loader{Any}(dataset, Any, fields[1:10]..., 0, fields[11:end]...)  # with `batch_type` and `repeats`
    end
end

Serialization.deserialize(s::Version1, ::Type{Workers}) = read_fields((count, _...) -> Workers(count), s, 8)
