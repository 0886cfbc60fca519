# Reading what the first release serialized. Its `Loader` had no type parameter, and Serialization
# offers no hook between reading a type's name and reading its parameters.

"""
    deserialize_v1(file)

As `deserialize`, for a file in which release 860d931 serialized a `Loader`.
"""
deserialize_v1(file) = deserialize(Version1IO(IOBuffer(read(file))))

function Serialization.deserialize(s::Version1, ::Type{Loader{Any}})
    return read_fields(s, 16) do dataset, fields...
        Loader{Any}(dataset, Any, fields[1:10]..., 0, fields[11:end]...)  # with `batch_type` and `repeats`
    end
end

Serialization.deserialize(s::Version1, ::Type{Workers}) = read_fields((count, _...) -> Workers(count), s, 8)
