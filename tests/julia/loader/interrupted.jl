# Run by test_interrupts.jl, which answers each line "ready" with a real SIGINT.
using HuggingFaceDatasets

Base.exit_on_sigint(false)  # as in the REPL

slow(batch) = (Libc.systemsleep(0.002); batch["x"])
ds = Dataset((; x = 1:60))
through_python = with_jltransform(py2jl ∘ identity, ds)
for (source, settings) in ((through_python, (; parallel = 2)), (ds, (; parallel = true)), (ds, (; num_workers = 1)))
    loader = Loader(source; batchsize = 4, transform = slow, settings...)
    collect(loader)
    for _ in 1:parse(Int, only(ARGS))
        try
            println("ready"), flush(stdout)
            while true
                foreach(identity, loader)
            end
        catch e
            println(typeof(e), " ", reduce(vcat, loader) == 1:60)
        end
    end
    close(loader)
end
