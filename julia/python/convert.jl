"""
    py2jl(x)

A Python value as a Julia one, through any lists, tuples, dicts and sets. Arrays and tensors go
through [`numpy2jl`](@ref). `None` is `missing` inside a list, where it is a null, and otherwise
`nothing`. An array with no axes is a scalar, and a column a lazy [`Column`](@ref). What has no Julia form stays a `Py`.

```jldoctest
julia> using PythonCall

julia> py2jl(pyeval("{'x': [1, None]}", Main))["x"]
2-element Vector{Union{Missing, Int64}}:
 1
  missing
```
"""
py2jl(x) = ispy(x) ? with_python(() -> to_julia(Py(x), nothing)) : x

function to_julia(x::Py, @nospecialize(null))
    isnone(x) && return null
    pyisinstance(x, pybuiltins.str) && return as_string(x)
    pyisinstance(x, pybuiltins.bool) && return pytruth(x)
    pyisinstance(x, pybuiltins.int) && return int_to_julia(as_string(pyint(x)))
    pyisinstance(x, pybuiltins.float) && return pyconvert(Float64, x)
    pyisinstance(x, pybuiltins.list) && return narrow(Any[to_julia(item, missing) for item in x])
    pyis(pytype(x), pybuiltins.dict) && return dict_to_julia(x, null)
    pyisinstance(x, pybuiltins.tuple) && return tuple_to_julia(x, null)
    pyisinstance(x, (pybuiltins.bytes, pybuiltins.bytearray)) && return as_bytes(x)
    pyisjl(x) && return pyjlvalue(x)
    np = numpy()
    if pyisinstance(x, np.ndarray)
        array = pyis(x, np.ma.masked) ? fill(missing) : from_numpy(x)
        return ndims(array) == 0 ? array[] : array
    end
    pyisinstance(x, np.generic) && return only(from_numpy(np.array(x).reshape(1)))
    return object_to_julia(x, null)
end

int_to_julia(digits::String) = @something tryparse(Int, digits) parse(BigInt, digits)

function dict_to_julia(x::Py, @nospecialize(null))
    keys = pylen(x) == 0 ? String[] : narrow(Any[to_julia(key, nothing) for key in x])
    return narrow(keys, Any[to_julia(x[key], null) for key in x])
end

function tuple_to_julia(x::Py, @nospecialize(null))
    items = Tuple(Any[to_julia(item, null) for item in x])
    return pyhasattr(x, "_fields") ? NamedTuple{Tuple(Symbol.(as_strings(x._fields)))}(items) : items
end

"Whether `x` is an instance of a class, without importing its module."
function is_a(x::Py, home::String, class::String)
    found = pyimport("sys").modules.get(home)
    return !isnone(found) && pyisinstance(x, pygetattr(found, class))
end

function object_to_julia(x::Py, @nospecialize(null))
    is_either(class) = is_a(x, "datasets", class) || is_a(x, "hfbridge", class)
    for T in (Dataset, DatasetDict, IterableDataset, IterableDatasetDict)
        is_either(class_name(T)) && return adopt_as_is(T, x, nothing)
    end
    is_a(x, "datasets", "Features") && return Features(x)
    from_datasets = startswith(as_string(pytype(x).__module__), "datasets.")
    from_datasets && pytruth(bridge().is_feature(x)) && return Feature{Symbol(class_name(x))}(x)
    is_a(x, "collections.abc", "Mapping") && return dict_to_julia(x, null)
    is_either("Column") && return column_to_julia(x)
    is_a(x, "torch", "Tensor") && return to_julia(x.numpy(force = true)[()], null)
    is_a(x, "PIL.Image", "Image") && return from_pillow(x)
    is_a(x, "decimal", "Decimal") && return //(big.(to_julia(x.as_integer_ratio(), null))...)
    is_a(x, "datetime", "datetime") && return datetime_to_julia(x)
    is_a(x, "datetime", "date") && return pyconvert(Date, x)
    is_a(x, "datetime", "time") && return pyconvert(Time, x)
    is_a(x, "datetime", "timedelta") && return to_julia(numpy().timedelta64(x), null)
    is_a(x, "collections.abc", "Set") && return Set(to_julia(pylist(x), null))
    pyisinstance(x, pybuiltins.complex) && return pyconvert(ComplexF64, x)
    pyisinstance(x, pybuiltins.range) && return pyconvert(StepRange{Int,Int}, x)
    return x
end

function column_to_julia(x::Py)
    found = bridge().column_of(x)
    return isnone(found) ? to_julia(x[pyslice(nothing)], missing) : adopt(found[0], Returns(py2jl))[as_string(found[1])]
end

function datetime_to_julia(x::Py)
    offset = x.utcoffset()
    return to_julia(numpy().datetime64(isnone(offset) ? x : x.replace(tzinfo = nothing) - offset, "us"), missing)
end

"""
    jl2py(x) -> Py

A Julia value as a Python one, through any containers. A vector becomes a list, and an array of
numbers with more axes goes through [`jl2numpy`](@ref). `missing` and `nothing` become `None`.

```jldoctest
julia> jl2py((; x = [1, missing], name = :a))
Python: {'x': [1, None], 'name': 'a'}
```
"""
jl2py(x) = with_python(() -> to_python(x))::Py

to_python(x) = Py(x)
to_python(x::SplitBase) = wrapped(x)
to_python(x::Splits) = wrapped(x)
to_python(x::Union{Features,AbstractRange{<:Integer},Base.CodeUnits}) = Py(x)
to_python(::Missing) = pybuiltins.None
to_python(x::Symbol) = pystr(string(x))
to_python(x::Dates.FixedPeriod) = pyimport("datetime").timedelta(microseconds = Dates.value(Microsecond(x)))
to_python(x::Union{Tuple,Pair}) = pytuple(Py[to_python(item) for item in x])
to_python(x::AbstractSet) = pyset(Py[to_python(item) for item in x])
to_python(x::Union{AbstractDict,NamedTuple}) = ispy(x) ? Py(x) : python_dict(to_python, pairs(x))

function to_python(x::AbstractArray)
    ispy(x) && return Py(x)
    ndims(x) == 0 && return to_python(x[])
    ndims(x) > 1 && fits_numpy(x) && return to_numpy(x)
    return pylist(Py[to_python(item) for item in (ndims(x) == 1 ? x : eachslice(x; dims = ndims(x)))])
end

function python_dict(convert, entries)
    dict = pydict()
    for (key, value) in entries
        dict[to_python(key)] = convert(value)
    end
    return dict
end

# The core takes its own wrappers, so passing one does not expose it.
to_argument(x) = to_python(x)
to_argument(x::Wrapper) = core(x)
to_argument(x::AbstractVector{<:Wrapper}) = pylist(Py[core(item) for item in x])

"Call a Python function with Julia arguments."
function call(f::Py, @nospecialize(args), @nospecialize(kwargs))
    positional, named = pylist(), pydict()
    for arg in args
        positional.append(to_argument(arg))
    end
    for (name, value) in kwargs
        named[string(name)] = to_argument(value)
    end
    try
        return call_with(alive(f), pytuple(positional), named)
    catch e
        unknown = e isa PyException ? match(r"^(?:\w+\.)??(\w+)(?:\.__init__)?\(\) got an unexpected keyword argument '(\w+)'", pystr(String, e.v)) : nothing
        unknown !== nothing && unknown[1] == as_string(pygetattr(f, "__name__", "")) || rethrow()
        known = join(as_strings(bridge().keywords_of(f, pylen(positional))), ", ", " and ")
        throw(PyException(pybuiltins.TypeError("$(unknown[1]) has no keyword $(unknown[2])" * (isempty(known) ? "" : "; it has $known"))))
    end
end
