# The examples in docstrings, the README and docs/ are tests.

function sandbox()
    m = Module(:Example)
    Core.eval(m, :(using HuggingFaceDatasets))
    return m
end

sources = [joinpath(folder, file) for (folder, _, files) in walkdir(joinpath(ROOT, "julia")) for file in files]
examples = [basename(file) => block[1] for file in sources for block in eachmatch(r"```jldoctest\n(.*?)```"s, read(file, String))]
@test length(examples) > 10

@testset "docstring in $file" for (file, example) in examples
    m = sandbox()
    for exchange in split(example, "julia> "; keepempty = false)
        lines = split(exchange, '\n')
        count = findnext(!startswith("       "), lines, 2) - 1
        code, expected = join(lines[1:count], '\n'), strip(join(lines[count+1:end], '\n'))
        value = include_string(m, code)
        silent = value === nothing || endswith(code, ';')
        @test (silent ? "" : Base.invokelatest(repr, MIME("text/plain"), value; context = :module => m)) == expected
    end
end

@testset "$(basename(page))" for page in [joinpath(ROOT, "README.md"); filter(endswith(".md"), readdir(joinpath(ROOT, "docs"); join = true))]
    m = sandbox()
    for block in eachmatch(r"(?<!<!-- not run -->\n)```julia\n(.*?)```"s, read(page, String))
        @test_nowarn cd(() -> include_string(m, block[1], page), mktempdir())
    end
end
