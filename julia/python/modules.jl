# The Python modules, each imported on first use. Call these inside `with_python`.

"The Python module `datasets`. It is imported when it is first used."
const datasets = PythonCall.pynew()

const NUMPY, HFBRIDGE = PythonCall.pynew(), PythonCall.pynew()

const LAZY_DATASETS = """
import importlib, types

class Lazy(types.ModuleType):
    def __getattribute__(self, name):
        return getattr(importlib.import_module("datasets"), name)

    def __setattr__(self, name, value):
        setattr(importlib.import_module("datasets"), name, value)

module = Lazy("datasets")
"""

function prepare_modules()
    with_python() do
        scope = pydict()
        pybuiltins.exec(LAZY_DATASETS, scope)
        PythonCall.pycopy!(datasets, scope["module"])
    end
end

numpy() = PythonCall.pyisnull(NUMPY) ? PythonCall.pycopy!(NUMPY, require_module("numpy")) : NUMPY
hfbridge() = PythonCall.pyisnull(HFBRIDGE) ? load_core() : HFBRIDGE

"The one module of the Python core that is there for this package."
bridge() = (hfbridge(); pyimport("hfbridge.for_julia"))

function load_core()
    sys, folder = pyimport("sys"), joinpath(pkgdir(@__MODULE__), "python")
    # Inside the wheel there is no such folder, and `hfbridge` is installed.
    isdir(folder) && !pycontains(sys.modules, "hfbridge") && sys.path.insert(0, folder)
    pass_on_settings()
    core = require_module("hfbridge")
    check_versions(pystr(String, core.__version__), pystr(String, core.__file__))
    PythonCall.pycopy!(datasets, pyimport("datasets"))
    PythonCall.pycopy!(HFBRIDGE, core)
end

# Python copied the environment when it started, and sees no later change to `ENV`.
function pass_on_settings()
    environ = pyimport("os").environ
    for (name, value) in ENV
        startswith(name, "HF") && (environ[name] = value)
    end
end

function check_versions(theirs::String, file::String)
    ours = string(pkgversion(@__MODULE__))
    theirs == ours || error("HuggingFaceDatasets $ours needs hfbridge $ours, but Python has " *
                            "loaded hfbridge $theirs from $file; update the older of the two")
end

function require_module(name::String)
    try
        return pyimport(name)
    catch e
        e isa PyException && pyisinstance(e.v, pybuiltins.ModuleNotFoundError) || rethrow()
        python = pystr(String, pyimport("sys").executable)
        error("$python has no module '$(pystr(String, e.v.name))'. Run `$python -m pip install " *
              "chardet datasets pillow xxhash`, or unset JULIA_PYTHONCALL_EXE to let CondaPkg " *
              "provide a Python")
    end
end

isnone(x::Py) = pyis(x, pybuiltins.None)

# These skip the rule table of `pyconvert`, which would be compiled at the first read.
as_int(x::Py) = parse(Int, pystr(String, x))
as_ints(xs::Py) = Int[as_int(x) for x in xs]
as_string(x::Py) = pystr(String, x)
as_strings(xs::Py) = String[as_string(x) for x in xs]

# `pybytes(Vector, x)` is no copy, and dangles once `x` is freed.
as_bytes(x::Py) = Vector{UInt8}(pybytes(Base.CodeUnits, x))
