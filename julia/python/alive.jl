# Python's objects and Arrow's addresses belong to one process. A package's `const`, or a library that
# saves any struct field by field, carries them into another, where using them would crash.

const PROCESS = Ref{UInt64}(0)  # another number in each

"`py`, if it can be used. `process` is that in which it was made."
@inline alive(py::Py, process::UInt64 = PROCESS[]) = process == PROCESS[] && !PythonCall.pyisnull(py) ? py : refuse_dead()

@noinline function refuse_dead()
    error("this HuggingFaceDatasets object was restored without the Python object behind it. In a package, make it " *
          "in a function or in `__init__`, not in a `const`. To keep it in a file, use JLD2 or Serialization, or " *
          "`ds.save_to_disk(path)`, `collect(column)` and `state_dict(loader)`")
end
