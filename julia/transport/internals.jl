# Every private name of Serialization that we use. test_internals.jl says which one has changed.

const DESERIALIZED = Serialization.__deserialized_types__

"Write `parts` in place of a value. `deserialize(s, ::Type{T})` reads them."
function write_as(s::AbstractSerializer, T::Type, parts...)
    Serialization.serialize_type(s, T)
    foreach(part -> serialize(s, part), parts)
end

function write_global(s::AbstractSerializer, ref::GlobalRef)
    Serialization.writetag(s.io, Serialization.GLOBALREF_TAG)
    foreach(part -> serialize(s, part), (ref.mod, ref.name))
end

"The mutable objects that `s` has begun to write."
being_written(s::AbstractSerializer) = keys(s.table)

"The bytes of version_1.jl."
struct Version1IO <: Base.AbstractPipe
    buffer::IOBuffer
end

Base.pipe_reader(io::Version1IO) = io.buffer
Base.pipe_writer(io::Version1IO) = io.buffer

const Version1 = Serializer{Version1IO}

function Serialization.deserialize_datatype(s::Version1, full::Bool)
    named = sprint(io -> foreach(part -> serialize(Serializer(io), part), (:Loader, @__MODULE__)))
    if full || !startswith(s.io.buffer, String(codeunits(named)[1:26]))  # up to the end of this module's UUID
        return invoke(Serialization.deserialize_datatype, Tuple{AbstractSerializer,Bool}, s, full)
    end
    slot = (s.counter += 1) - 1
    deserialize(s), deserialize(s)
    return s.table[slot] = Loader{Any}
end

"`make` of the next `count` values, in place of the mutable object whose fields they are."
function read_fields(make, s::AbstractSerializer, count::Int)
    slot = pop!(s.pending_refs)
    return s.table[slot] = make([deserialize(s) for _ in 1:count]...)
end

"The serializer of shipping.jl. Serialization's own code uses its first four fields."
mutable struct Shipper <: AbstractSerializer
    io::IO
    counter::Int
    table::IdDict{Any,Any}
    pending_refs::Vector{Int}
    objects::Dict{UInt64,Any}  # types and methods, by the numbers that both ends know
    replying::Bool             # the other end made these objects, and needs only their numbers
    modules::Vector{Module}    # of the script, or their stand-ins
    packages::Vector{Base.PkgId}
    needs::Vector{Any}         # globals and methods that are still to go, and those that went
end

function Shipper(io::IO, objects = Dict{UInt64,Any}(); replying::Bool = false)
    return Shipper(io, 0, IdDict(), Int[], objects, replying, Module[], Base.PkgId[], Any[])
end

number_of(s::Shipper, @nospecialize(object)) = findfirst(known -> known === object, s.objects)

function Serialization.object_number(s::Shipper, @nospecialize(object))
    number = something(number_of(s, object), UInt64(length(s.objects)))
    s.objects[number] = object
    return number
end

Serialization.lookup_object_number(s::Shipper, number::UInt64) = get(s.objects, number, nothing)
Serialization.remember_object(s::Shipper, @nospecialize(object), number::UInt64) = (s.objects[number] = object; nothing)
Serialization.should_send_whole_type(::Shipper, T::DataType) = in_script(parentmodule(T))
