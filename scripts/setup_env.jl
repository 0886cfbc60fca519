# Fills the active project from Julia's registry. The argument is juliacall's version, which
# PythonCall must match.
import Pkg

Pkg.add(name = "PythonCall", version = only(ARGS))
Pkg.develop(path = dirname(@__DIR__))
Pkg.add(["CSV", "CategoricalArrays", "DataFrames", "ImageCore", "JLD2", "MLCore", "MLDataDevices", "MLUtils", "Tables"])
Pkg.precompile()
