# One test for each private name of PythonCall, so that a new version fails by that name.

@testset "C.CTX.is_initialized" begin
    @test HFD.python_is_up()
end
@testset "C.PyGILState_Check" begin
    @test HFD.holds_python() && !PythonCall.GIL.unlock(HFD.holds_python)
end
@testset "Core.pycallargs" begin
    @test pyconvert(Int, HFD.call_with(pybuiltins.int, pytuple(["11"]), pydict(base = 2))) == 3
end

@testset "no other file has private names, or names a module of the core" begin
    paths = [joinpath(folder, file) for (folder, _, files) in walkdir(joinpath(ROOT, "julia")) for file in files]
    text = join(read(path, String) for path in paths if basename(path) != "internals.jl")
    found(pattern) = Set(m[1] for m in eachmatch(pattern, text))
    @test found(r"PythonCall\.(\w+!?)") ⊆ ["GIL", "Py", "pycopy!", "pydel!", "pyisnull", "pynew"]
    @test found(r"Serialization\.(\w+)") ⊆ ["serialize", "deserialize"]
    @test found(r"\"hfbridge\.([\w.]*)") == Set(["for_julia", "vision"])  # the second, in messages
    @test found(r"[\w)\]]\.(_[a-z]\w*)") ⊆ ["_fields", "_methods_by_ftype"]  # a named tuple's, and Base's
end
