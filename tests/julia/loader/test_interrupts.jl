@testset "a real SIGINT is an InterruptException, and the loader works afterwards" begin
    script, rounds, answers = joinpath(@__DIR__, "interrupted.jl"), 4, String[]
    # Before Julia 1.12, the interactive thread that Ctrl-C needs must be asked for.
    child = open(`$(Base.julia_cmd()) --startup-file=no --threads=2,1 --project=$(Base.active_project()) $script $rounds`)
    watchdog = Timer(_ -> kill(child, Base.SIGKILL), 300)
    for line in eachline(child)
        line == "ready" || (push!(answers, line); continue)
        sleep(1.1 + length(answers) / 397)  # Julia treats signals in quick succession as an emergency
        kill(child, Base.SIGINT)
    end
    close(watchdog)
    @test answers == fill("InterruptException true", 3rounds) && success(child)
end
