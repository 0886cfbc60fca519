# Prints the reference of the public API as Markdown, from the docstrings. It needs Julia 1.11.
using HuggingFaceDatasets

function docstring(m::Module, name::Symbol)
    docs = get(Docs.meta(m), Docs.Binding(m, name), nothing)
    docs === nothing && error("$m.$name is public, and has no docstring")
    text = join((join(docs.docs[signature].text) for signature in docs.order), "\n\n")
    return replace(text, "```jldoctest" => "```julia-repl", r"\[`([^`]+)`\]\(@ref\)" => s"[`\1`](#\1)")
end

println("# Julia reference")
for (title, m, listed) in (
    ("Exported", HuggingFaceDatasets, Base.isexported),
    ("Public, not exported", HuggingFaceDatasets, !Base.isexported),
    ("HuggingFaceDatasets.Vision {#Vision}", HuggingFaceDatasets.Vision, Base.isexported),
    ("HuggingFaceDatasets.Audio {#Audio}", HuggingFaceDatasets.Audio, Base.isexported))
    println("\n## ", title)
    for name in sort(names(m); by = lowercase ∘ string)
        listed(m, name) && which(m, name) === m && !(getglobal(m, name) isa Module) || continue
        println("\n### `$name` {#$name}\n\n", docstring(m, name))
    end
end
