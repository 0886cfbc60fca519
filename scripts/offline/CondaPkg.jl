module CondaPkg

# Conda is never used: PythonCall takes JULIA_PYTHONCALL_EXE, or else the Python on PATH.
backend() = :Null

end
