@testset "a new process" begin
    scratch = mktempdir()
    code = """
    using HuggingFaceDatasets, PythonCall
    println(any(name -> name in pyimport("sys").modules, ["datasets", "hfbridge", "torch"]))
    image = pyimport("PIL.Image").new("L", (2, 3), 7)
    ds = with_format(Dataset(datasets.Dataset.from_dict(pydict(image = pylist([image])))), "julia")
    println(ds[1]["image"] == py2jl(image) == fill(7, 2, 3), " ", pyis(datasets, pyimport("datasets")))
    println(length(readdir(ENV["HFBRIDGE_SCRATCH_DIR"])))
    """
    @test run_julia(code; env = ["HFBRIDGE_SCRATCH_DIR" => scratch]) == "false\ntrue true\n1\n"
    @test isempty(readdir(scratch))
end

@testset "the two halves have one version" begin
    @test string(pkgversion(HFD)) == string(HFD.hfbridge().__version__)
    @test refuses(() -> HFD.check_versions("9.9.9", "elsewhere.py"), ErrorException, "9.9.9", string(pkgversion(HFD)))
end

@testset "the precompile workload runs" begin
    @test HFD.workload() isa HFD.Job  # when it precompiles, a failure is silent
end
