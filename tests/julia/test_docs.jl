# The examples in docstrings, the README and docs/ are tests. So are those in the releases' manuals.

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

markdown(folder) = filter(endswith(".md"), readdir(folder; join = true))
blocks_of(page) = String[block[1] for block in eachmatch(r"(?<!<!-- not run -->\n)```julia\n(.*?)```"s, read(page, String))]
released_pages = mapreduce(markdown, vcat, filter(isdir, joinpath.(readdir(joinpath(ROOT, "tests", "golden"); join = true), "docs")))
programs = unique(last, [page => blocks_of(page) for page in [joinpath(ROOT, "README.md"); markdown(joinpath(ROOT, "docs")); released_pages]])
# A page's blocks need not run if those of another page begin with the same ones.
is_begun(blocks) = any(other -> length(other) > length(blocks) && other[eachindex(blocks)] == blocks, last.(programs))

@testset "$(relpath(page, ROOT))" for (page, blocks) in filter(program -> !is_begun(last(program)), programs)
    m = sandbox()
    for block in blocks
        @test_nowarn cd(() -> include_string(m, block, page), mktempdir())
    end
end
