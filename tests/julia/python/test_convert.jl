@testset "numpy2jl" begin
    x = np.arange(24; dtype = "int16").reshape(2, 3, 4)
    a = numpy2jl(x)
    @test a isa Array{Int16,3} && a == reshape(0:23, 4, 3, 2)
    a[4, 1, 2] = -1
    @test pyeq(Bool, x[1, 0, 3], -1)
    @test numpy2jl(x.T) == permutedims(a, (3, 2, 1)) && numpy2jl(x.astype(">i2")) == a
    x.flags.writeable = false
    numpy2jl(x)[1] = 5
    @test a[1] == 0
    @test numpy2jl(np.zeros((0, 2))) == zeros(2, 0) && numpy2jl(np.array(1.5))[] == 1.5
    @test isequal(numpy2jl(python("np.ma.masked_equal([1, 2], 2)")), [1, missing])
    @test isequal(numpy2jl(python("np.array(['2020-01-02', 'NaT'], 'datetime64[D]')")), [Date(2020, 1, 2), missing])
    @test numpy2jl(python("np.array([['a', 'b']])")) == ["a"; "b";;]
    @test_throws ArgumentError numpy2jl(pylist())
end

@testset "owners stay alive as long as they must" begin
    collect_all() = foreach(_ -> (GC.gc(); PythonCall.GC.gc()), 1:2)
    @noinline function reshaped_only()
        x = np.arange(1_000_000)
        return Ref{Any}(reshape(numpy2jl(x), 1000, :)), pyimport("weakref").ref(x)
    end
    @noinline last_value(holder) = holder[][end]
    holder, owner = reshaped_only()
    x = jl2numpy(collect(1:1_000_000))
    collect_all()
    @test last_value(holder) == 999_999 && pyeq(Bool, x[-1], 1_000_000)
    holder[] = nothing
    collect_all()
    @test pyis(owner(), pybuiltins.None)
end

@testset "jl2numpy" begin
    a = Float32[1 2 3; 4 5 6]
    x = jl2numpy(a)
    @test pyeq(Bool, x.tolist(), python("[[1, 4], [2, 5], [3, 6]]")) && string(x.dtype) == "float32"
    x[2, 0] = 9
    @test a[1, 3] == 9 && pointer(numpy2jl(x)) == pointer(a)
    @test numpy2jl(jl2numpy(view(a, :, 1:2:3))) == a[:, [1, 3]] && numpy2jl(jl2numpy(1:3)) == 1:3
    @test pyeq(Bool, jl2numpy([1, missing]).tolist(), python("[1, None]"))
    @test_throws ArgumentError jl2numpy(["a"])
end

@testset "py2jl and jl2py" begin
    @test isequal(py2jl(python("{'a': [1, 2], 'b': (None, 'x', b'y', {1.5}), 'c': np.float32(2)}")),
        Dict("a" => [1, 2], "b" => (nothing, "x", [0x79], Set([1.5])), "c" => 2.0f0))
    @test py2jl(python("[1, 2]")) isa Vector{Int} && py2jl(python("np.float32(2)")) === 2.0f0 && py2jl(python("True")) === true
    @test py2jl(python("2**70")) == big(2)^70 && py2jl(3) === 3 && py2jl(python("object()")) isa Py
    value = Dict("a" => [(1, "x")], "m" => [1 2; 3 4], "t" => DateTime(2020, 1, 2, 3), "d" => Date(2020), "s" => Second(3))
    @test py2jl(jl2py(value)) == value
    @test pyeq(Bool, jl2py((; a = [1, missing], b = Dict(:c => nothing), r = 0:2)), python("{'a': [1, None], 'b': {'c': None}, 'r': range(3)}"))
    @test py2jl(python("datasets.Dataset.from_dict({'x': [1]})")) isa Dataset
end
