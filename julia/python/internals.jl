# Every private name of PythonCall that we use. test_internals.jl says which one has changed.

python_is_up() = PythonCall.C.CTX.is_initialized
holds_python() = python_is_up() && PythonCall.C.PyGILState_Check() == 1
call_with(f::Py, positional::Py, named::Py) = PythonCall.Core.pycallargs(f, positional, named)
