# Arrays between numpy and Julia. Reversing the axes lets both read the same memory.

const NUMBERS = Dict{String,DataType}("bool" => Bool, "int8" => Int8, "int16" => Int16,
    "int32" => Int32, "int64" => Int64, "uint8" => UInt8, "uint16" => UInt16, "uint32" => UInt32,
    "uint64" => UInt64, "float16" => Float16, "float32" => Float32, "float64" => Float64,
    "complex64" => ComplexF32, "complex128" => ComplexF64)

const NAT = typemin(Int64)  # numpy's null for dates

const Storable = Union{Bool,Int8,Int16,Int32,Int64,UInt8,UInt16,UInt32,UInt64,Float16,Float32,Float64}
const Shareable = Union{Storable,ComplexF32,ComplexF64}

"""
    numpy2jl(x) -> Array

A numpy array as an `Array` over the same memory, with the axes reversed. Read-only or strided
input is copied, and so are dates, strings and masked arrays, whose nulls become `missing`.

```jldoctest
julia> using PythonCall

julia> numpy2jl(pyimport("numpy").arange(6).reshape(2, 3))
3×2 Matrix{Int64}:
 0  3
 1  4
 2  5
```
"""
numpy2jl(x) = with_python(() -> from_numpy(Py(x)))

function from_numpy(x::Py)
    np = numpy()
    if !pyis(pytype(x), np.ndarray)
        pyisinstance(x, np.ndarray) || throw(ArgumentError("expected a numpy array, not a $(class_name(x))"))
        data = from_numpy(np.asarray(x))
        return pyisinstance(x, np.ma.MaskedArray) ? masked(data, from_numpy(np.ma.getmaskarray(x))) : data
    end
    dtype = x.dtype
    T = get(NUMBERS, as_string(dtype.name), nothing)
    if T === nothing
        as_string(dtype.kind) in ("m", "M") && return from_numpy_dates(x)
        return reshape_array(narrow(Any[to_julia(cell, missing) for cell in x.ravel().tolist()]), reversed_shape(x))
    end
    if !(pytruth(x.flags.carray) && pytruth(dtype.isnative))
        x = x.astype(dtype.newbyteorder("="), "C")
    end
    return share(T, x, reversed_shape(x))
end

# In Julia 1.10 an array that allows `missing` reshapes to a wrapper.
reshape_array(array::Array, dims...) = convert(Array, reshape(array, dims...))

reversed_shape(x::Py) = Tuple(reverse!(as_ints(x.shape)))
address(x::Py) = as_int(x.ctypes.data)

function masked(data::Array{T}, mask::Array{Bool}) where {T}
    result = Array{Union{Missing,T}}(data)
    result[mask] .= missing
    return result
end

function from_numpy_dates(x::Py)
    unit = as_string(numpy().datetime_data(x.dtype)[0])
    instant = as_string(x.dtype.kind) == "M"
    haskey(PERIODS, unit) || return from_numpy_dates(x.astype(instant ? "datetime64[D]" : "timedelta64[ns]"))
    counts = from_numpy(x.astype("int64"))
    nulls = map(==(NAT), counts)
    counts[nulls] .= 0
    values = from_counts(counts, !instant ? "duration" : unit in ("D", "W") ? "date" : "timestamp", PERIODS[unit])
    return any(nulls) ? masked(values, nulls) : values
end

# A finalizer's closure alone would not keep its `Py` from being finalized first.
const OWNERS = Base.IdSet{Py}()
const OWNERS_LOCK = Threads.SpinLock()

function share(::Type{T}, x::Py, dims::Dims) where {T}
    prod(dims) == 0 && return Array{T}(undef, dims)
    note_foreign_bytes(sizeof(T) * prod(dims))
    array, owner = unsafe_wrap(Array, Ptr{T}(address(x)), dims), PythonCall.pynew(x)
    @lock OWNERS_LOCK push!(OWNERS, owner)
    # From Julia 1.11 a reshaped array keeps the memory alive, and not the array.
    finalizer(_ -> release(owner), @static VERSION >= v"1.11" ? array.ref.mem : array)
    return array
end

function release(owner::Py)
    @lock OWNERS_LOCK delete!(OWNERS, owner)
    holds_python() && PythonCall.pydel!(owner)
    return nothing
end

const FOREIGN_BYTES = Ref(0)

# Julia's collector cannot see numpy's memory, and would let dead batches pile up.
function note_foreign_bytes(count::Int)
    if (FOREIGN_BYTES[] += count) > 1 << 28
        FOREIGN_BYTES[] = 0
        GC.gc(false)
    end
end

"""
    jl2numpy(x::AbstractArray) -> Py

`x` as a numpy array over the same memory, with the axes reversed. An array that is not strided is
copied, and so are dates and arrays that allow `missing`, which give a masked array.

```jldoctest
julia> jl2numpy(zeros(Float32, 2, 3)).shape
Python: (3, 2)
```
"""
jl2numpy(x::AbstractArray) = with_python(() -> to_numpy(x))::Py

to_numpy(x::StridedArray{<:Shareable}) = numpy().asarray(pyjl(x)).T
to_numpy(x::AbstractArray{<:Shareable}) = to_numpy(collect(x))

function to_numpy(x::AbstractArray{S}) where {S}
    T = nonmissingtype(S)
    if !(isconcretetype(T) && T <: Union{Shareable,Dated})
        throw(ArgumentError("numpy has no array of $S; jl2py gives nested lists"))
    end
    data = if T <: Dated
        to_numpy(Int64[ismissing(v) ? NAT : to_count(v) for v in x]).view(count_dtype(T))
    else
        to_numpy(T[coalesce(v, T <: AbstractFloat ? T(NaN) : zero(T)) for v in x])
    end
    return Missing <: S ? numpy().ma.MaskedArray(data, to_numpy(Bool[ismissing(v) for v in x])) : data
end

fits_numpy(x::AbstractArray) = (T = nonmissingtype(eltype(x)); isconcretetype(T) && T <: Union{Shareable,Dated})

# Rows and offsets cross as copies, which need no owner.

function copy_from_numpy!(target::Array, x::Py)
    x = numpy().ascontiguousarray(x)
    as_int(x.nbytes) == sizeof(target) || throw(DimensionMismatch("the arrays differ in size"))
    GC.@preserve target x copy_bytes(Int(pointer(target)), address(x), sizeof(target))
    PythonCall.pydel!(x)
    return target
end

int_vector(x::Py) = copy_from_numpy!(Vector{Int}(undef, pylen(x)), numpy().asarray(x, "int64"))

function int_numpy(values::Vector{Int})
    x = numpy().empty(length(values), "int64")
    GC.@preserve values x copy_bytes(address(x), Int(pointer(values)), sizeof(values))
    return x
end

copy_bytes(to::Int, from::Int, count::Int) = (@ccall memcpy(to::Int, from::Int, count::Csize_t)::Ptr{Cvoid}; nothing)
