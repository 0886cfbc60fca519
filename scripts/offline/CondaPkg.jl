module CondaPkg

import Markdown, Pkg, Preferences, TOML  # as the real one does; Pkg brings Julia's OpenSSL

# Conda is never used: PythonCall takes JULIA_PYTHONCALL_EXE, or else the Python on PATH.
backend() = :Null

end
