# What `hfbridge` calls when Python is the host.

"Dictionaries and tuples as Python's, with `leaf` applied to what they hold."
for_python(leaf, x) = leaf(x)
for_python(leaf, x::AbstractDict) = python_dict(value -> for_python(leaf, value), x)
for_python(leaf, x::NamedTuple) = python_dict(value -> for_python(leaf, value), pairs(x))
for_python(leaf, x::Tuple) = pytuple(Py[for_python(leaf, item) for item in x])

as_numpy(x) = to_python(x)

function as_numpy(x::AbstractArray)
    fits_numpy(x) && return to_numpy(x)
    return ndims(x) == 1 ? pylist(Py[for_python(as_numpy, item) for item in x]) : to_python(x)
end

columns_for_python(batch) = for_python(Py, to_julia(Py(batch), missing))

call_in_julia(f, batch) = for_python(Py, Base.invokelatest(f, to_julia(Py(batch), missing)))

call_from_python(f, batch) = for_python(as_numpy, Base.invokelatest(f, to_julia(Py(batch), missing)))

function call_on_image(f, planes, seed)
    generator = copy(Random.default_rng())
    try
        Random.seed!(seed)
        run() = Base.invokelatest(f, from_numpy(Py(planes)))
        return to_numpy(Array(task_local_storage(run, LOAN, nothing)))  # it may keep what it reads
    finally
        copy!(Random.default_rng(), generator)
    end
end

adopt_from_python(wrapper) = adopt(Py(wrapper), Returns(py2jl))

function pack_function(f)
    io = IOBuffer()
    serialize(io, ship(f))
    return pybytes(take!(io))
end

function_from(source::AbstractString) = include_string(Main, source)
function_from(packed) = unpack(deserialize(IOBuffer(as_bytes(Py(packed)))))
