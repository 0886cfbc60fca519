# Any of our objects as plain bytes, for a file that outlasts the process. The JLD2 extension writes these.

"All its Python objects are one pickle, which holds the rows that are in no lasting file."
struct Saved
    julia::Vector{UInt8}
    python::Pickled
end

"A buffer, and the Python objects that its bytes refer to by number."
struct SavedIO <: Base.AbstractPipe
    buffer::IOBuffer
    objects::Vector{Py}
end

Base.pipe_reader(io::SavedIO) = io.buffer
Base.pipe_writer(io::SavedIO) = io.buffer

const Saver = Serializer{SavedIO}

function Saved(@nospecialize(x))
    io = SavedIO(IOBuffer(), Py[])
    serialize(io, x)
    return Saved(take!(io.buffer), Pickled(with_python(() -> pylist(io.objects)); lasting = true))
end

function restored(saved::Saved)
    objects = with_python(() -> collect(Py, unpickle(saved.python)))
    return deserialize(SavedIO(IOBuffer(saved.julia), objects))
end

Serialization.serialize(s::Saver, x::Py) = write_as(s, Py, length(push!(s.io.objects, alive(x))))
Serialization.deserialize(s::Saver, ::Type{Py}) = s.io.objects[deserialize(s)]

# Each of these goes in place of an object.
struct SavedSplit end
struct SavedColumn end

Serialization.serialize(s::Saver, x::SplitBase) = write_as(s, SavedSplit, core(x), handle(x).transform)

function Serialization.deserialize(s::Saver, ::Type{SavedSplit})
    wrapper, transform = deserialize(s), deserialize(s)
    return with_python(() -> adopt(wrapper, Returns(transform)))
end

# For our own readers, a column goes as its dataset and its name.
const KeepsColumns = Union{Saver,Shipper}

function Serialization.serialize(s::KeepsColumns, column::Column)
    (; plan, core, transform, name) = column
    write_as(s, SavedColumn, Dataset(Handle(core, transform), plan.length), name)
end

Serialization.serialize(s::KeepsColumns, ::Type{Column{T}}) where {T} = invoke(serialize, Tuple{AbstractSerializer,DataType}, s, Column{T})
Serialization.serialize(s::KeepsColumns, ::Type{Column}) = invoke(serialize, Tuple{AbstractSerializer,UnionAll}, s, Column)
Serialization.deserialize(s::KeepsColumns, ::Type{SavedColumn}) = (ds = deserialize(s); ds[deserialize(s)])

# A checkpoint inside the loop goes on after its last batch, as that of the loader's state would.
function Serialization.deserialize(s::Saver, ::Type{Loader{T}}) where {T}
    loader = invoke(deserialize, Tuple{AbstractSerializer,DataType}, s, Loader{T})
    return with_python(() -> pytruth(loader.epochs.is_in_a_pass)) ? load_state_dict!(loader, state_dict(loader)) : loader
end
