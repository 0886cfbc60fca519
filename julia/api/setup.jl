# Checking and completing an installation.

"""
    install_kernels()

Build the image kernels, which make JPEGs and PNGs several times faster, and install them into the
Python in use. If the system lacks a C compiler, libjpeg-turbo or libdeflate, they come from
conda-forge. Run it again after updating this package, or when CondaPkg has rebuilt its Python.
"""
function install_kernels()
    reason = with_python(() -> as_string_or_none(bridge().install_kernels()))
    return reason === nothing ? nothing : error("install_kernels: ", reason)
end

"""
    doctor([io]) -> Bool

Print the versions in use, whether the image kernels are, and the cure for each known problem.
It is true if there is no problem.
"""
function doctor(io::IO = stdout)
    threads = Threads.nthreads()
    facts = [("Julia", string(VERSION), "$threads thread$(threads == 1 ? "" : "s") for `parallel = true`"),
        ("HuggingFaceDatasets", string(pkgversion(@__MODULE__)), pkgdir(@__MODULE__)),
        ("PythonCall", string(pkgversion(PythonCall)), "")]
    text, is_sound = try
        with_python(() -> to_julia(bridge().diagnosis(to_python(facts)), nothing))
    catch e
        e isa InterruptException && rethrow()
        join([join(fact, "  ") for fact in facts], '\n') * "\n\nproblem: " * with_python(() -> sprint(showerror, e)), false
    end
    println(io, text)
    return is_sound::Bool
end
