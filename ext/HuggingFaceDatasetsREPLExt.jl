module HuggingFaceDatasetsREPLExt

# `Dataset.from_csv` needs a method of `getproperty` on a type, and Julia discards compiled code for
# any such method. Running these while this module precompiles keeps new code for them.

import HuggingFaceDatasets, REPL

function workload()
    io = IOContext(IOBuffer(), :color => true, :limit => true)
    for text in ("prin", "Base.su", "using Te")
        REPL.REPLCompletions.completions(text, lastindex(text), @__MODULE__)
    end
    show(io, MIME("text/plain"), REPL.doc(Docs.Binding(Base, :sum)))
    REPL.repl_search(io, "sum", @__MODULE__)
    show(io, MIME("text/plain"), Dict("x" => [1 2; 3 4], "y" => [0.5]))
    try
        Base.invokelatest(sqrt, "text")
    catch
        Base.display_error(io, Base.scrub_repl_backtrace(current_exceptions()))
    end
end

ccall(:jl_generating_output, Cint, ()) == 1 && HuggingFaceDatasets.while_precompiling(workload)

end
