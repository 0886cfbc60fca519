# One test for each private name of Serialization, so that a new version fails by that name.

struct WrittenAs end
Serialization.deserialize(s::AbstractSerializer, ::Type{WrittenAs}) = (deserialize(s), deserialize(s))

read_back(write) = (s = Serializer(IOBuffer()); write(s); deserialize(seekstart(s.io)))

@testset "serialize_type" begin
    @test read_back(s -> HFD.write_as(s, WrittenAs, 1, "a")) == (1, "a")
end
@testset "writetag, GLOBALREF_TAG" begin
    @test read_back(s -> HFD.write_global(s, GlobalRef(Base, :sin))) == GlobalRef(Base, :sin)
end
@testset "__deserialized_types__" begin
    @test parentmodule(typeof(read_back(s -> serialize(s, x -> x)))) in (HFD.DESERIALIZED, Main)
end
@testset "the fields of Serializer" begin
    @test fieldnames(HFD.Shipper)[1:4] == fieldnames(Serializer)[1:4]
end

@testset "$hook" for hook in (:object_number, :lookup_object_number, :remember_object, :should_send_whole_type, :deserialize_datatype)
    arguments(m) = [method.nargs for method in methods(getglobal(Serialization, hook), m)]
    @test only(arguments(HFD)) in arguments(Serialization)
end
