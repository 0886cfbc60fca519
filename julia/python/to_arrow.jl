# From Julia columns to Arrow, a buffer at a time. Call these inside `with_python`.

"A column for the Python core, with the axes of its cells where Arrow's type cannot record them."
function stored_column(name::String, column, more_follow::Bool = false)
    ispy(column) && return pytuple((Py(column), 0))
    column isa AbstractArray && ndims(column) > 0 ||
        refuse_column(name, "it is a $(typeof(column)), not an array of rows")
    values = column isa Column ? collect(column) : column
    (images = image_extension()) === nothing || (values = images.without_colours(values))
    any(ispy, values) && return pytuple((to_python(values), 0))
    classes = values isa AbstractVector ? classes_of(cell_type(name, values), values) : nothing
    return pytuple(classes === nothing ? (arrow(name, values), axes_to_tag(values, more_follow)) : (encoded(name, values, classes), 0))
end

"The classes of a column of this type, in order, if it is to be a `ClassLabel`."
classes_of(::Type, ::AbstractVector) = nothing
classes_of(::Type{Union{}}, ::AbstractVector) = nothing
classes_of(::Type{T}, ::AbstractVector) where {T<:Enum} = collect(instances(T))

"An Arrow dictionary, which the Python core turns into class ids."
function encoded(name::String, values::AbstractVector, classes::Vector)
    ids = Dict(zip(classes, 0:length(classes)-1))
    indices = arrow(name, Union{Missing,Int}[isnull(value) ? missing : ids[value] for value in values])
    return pyimport("pyarrow").DictionaryArray.from_arrays(indices, arrow(name, String[string(class) for class in classes]))
end

"What is stored for a value that Arrow has no type for. Inside a list or struct, a class is its name."
plain_cell(value) = value
plain_cell(value::Union{AbstractChar,Symbol,Enum}) = string(value)

refuse_column(name::String, why::String) = throw(ArgumentError("column $(repr(name)) cannot be stored: $why"))

isnull(x) = x === missing || x === nothing

holds_strings(array::AbstractArray) = !fits_numpy(array) && any(x -> plain_cell(x) isa AbstractString, array)

"If `more_follow`, later cells may have other shapes than these."
function axes_to_tag(values::AbstractArray, more_follow::Bool)
    ndims(values) > 1 && return holds_strings(values) ? ndims(values) - 1 : 0
    arrays = [cell for cell in values if cell isa AbstractArray && ndims(cell) > 1]
    uneven = more_follow && !isempty(arrays) || !allequal(Base.front(size(cell)) for cell in arrays)
    return uneven || any(holds_strings, arrays) ? ndims(first(arrays)) : 0
end

function arrow(name::String, values::AbstractArray)
    column = arrow(name, vec(values))
    for axis in 1:ndims(values)-1
        count = prod(size(values)[axis+1:end])
        column = bridge().lists(column, numpy().arange(count + 1) * size(values, axis))
    end
    return column
end

function arrow(name::String, values::AbstractVector)
    T = cell_type(name, values)
    T === Union{} && return pyimport("pyarrow").nulls(length(values))
    return arrow(name, T, values)
end

# A list, if one type holds its items. Otherwise a struct, with the fields "1", "2" and on.
function arrow(name::String, ::Type{<:Tuple}, values::AbstractVector)
    items = Any[item for value in values if !isnull(value) for item in value if !isnull(item)]
    is_list = all(item -> item isa Real, items) || allequal(map(typeof, items))
    as_struct(tuple) = NamedTuple{ntuple(Symbol, length(tuple))}(tuple)
    return arrow(name, converted(is_list ? tuple -> Any[tuple...] : as_struct, values))
end

converted(f, values::AbstractVector) = Any[isnull(value) ? missing : f(value) for value in values]

"One type for the cells that are not null: the declared one if it is concrete, else by their values."
function cell_type(name::String, values::AbstractVector)
    declared = Base.typesplit(eltype(values), Union{Missing,Nothing})
    isconcretetype(declared) && return declared
    types = unique(typeof(value) for value in values if !isnull(value))
    length(types) <= 1 && return isempty(types) ? Union{} : only(types)
    for kind in (AbstractString, AbstractArray, Tuple, Union{AbstractDict,NamedTuple})
        all(T -> T <: kind, types) && return kind
    end
    T = reduce(promote_type, types)
    isconcretetype(T) && all(value -> isnull(value) || holds(T, value), values) && return T
    refuse_column(name, "no one type holds its values, which are of $(join(types, ", ", " and "))")
end

function holds(T::Type, value)
    try
        return isequal(convert(T, value), value)
    catch e
        e isa Union{InexactError,MethodError} || rethrow()
        return false
    end
end

function arrow(name::String, T::Type, values::AbstractVector)
    plain = converted(plain_cell, values)
    T <: Union{AbstractChar,Symbol,Enum} || !any(value -> value isa T, plain) && !all(isnull, plain) ||
        refuse_column(name, "Arrow has no type for $T")
    return arrow(name, plain)
end

function arrow(::String, ::Type{T}, values::AbstractVector) where {T<:Union{Storable,Dated}}
    if eltype(values) !== T
        values = Union{Missing,T}[isnull(value) ? missing : value for value in values]
    end
    column = bridge().from_array(to_numpy(values))
    return T === Time ? column.view(pyimport("pyarrow").time64("ns")) : column
end

null_mask(values::AbstractVector) = any(isnull, values) ? to_numpy(Bool[isnull(value) for value in values]) : nothing

offsets(lengths::Vector{Int}) = int_numpy(cumsum([0; lengths]))

function arrow(name::String, ::Type{T}, values::AbstractVector) where {T<:Union{AbstractString,Base.CodeUnits}}
    data = IOBuffer()
    lengths = Int[isnull(value) ? 0 : write(data, T <: AbstractString ? String(value) : value) for value in values]
    bad = T <: AbstractString ? findfirst(value -> !isnull(value) && !isvalid(value), values) : nothing
    bad === nothing || refuse_column(name, "$(repr(values[bad])) is not UTF-8; store codeunits(s) for bytes")
    return bridge().text(to_numpy(take!(data)), offsets(lengths), null_mask(values), T <: AbstractString)
end

function arrow(name::String, ::Type{T}, values::AbstractVector) where {T<:AbstractArray}
    present = [value for value in values if !isnull(value)]
    counts = isconcretetype(T) ? [ndims(T)] : unique(map(ndims, present))
    length(counts) == 1 && counts[1] > 0 || refuse_column(name, "its arrays have $(join(counts, ", ", " and ")) axes")
    item_type = isconcretetype(T) ? eltype(T) : mapreduce(eltype, Base.promote_typejoin, present)
    column = arrow(name, foldl(append!, present; init = sizehint!(item_type[], sum(length, present; init = 0))))
    for axis in 1:counts[1]-1
        lengths = Int[]
        foreach(cell -> append!(lengths, Iterators.repeated(size(cell, axis), prod(size(cell)[axis+1:end]))), present)
        column = bridge().lists(column, offsets(lengths))
    end
    return bridge().lists(column, offsets(Int[isnull(v) ? 0 : last(size(v)) for v in values]), null_mask(values))
end

function arrow(name::String, ::Type{<:Union{AbstractDict,NamedTuple}}, values::AbstractVector)
    rows = [isnull(value) ? Pair{String,Any}[] : named_entries(value) for value in values]
    names = unique(first(entry) for row in rows for entry in row)
    isempty(names) && refuse_column(name, "its dictionaries have no entries")
    any(value -> value isa Dict, values) && sort!(names)  # a Dict has no order to keep
    dicts = map(Dict, rows)
    fields = pylist(Py[arrow("$name.$field", Any[get(row, field, missing) for row in dicts]) for field in names])
    pyarrow, nulls = pyimport("pyarrow"), null_mask(values)
    mask = nulls === nothing ? nothing : pyarrow.array(nulls)
    return pyarrow.StructArray.from_arrays(fields, pylist(names); mask)
end

function named_entries(x::Union{AbstractDict,NamedTuple})
    return Pair{String,Any}[entry_name(key) => value for (key, value) in pairs(x)]
end

entry_name(key::Union{AbstractString,Symbol}) = string(key)
entry_name(key) = throw(ArgumentError("the name of a column or field is a String or Symbol, not $(repr(key))"))

"The named columns of `x`. The Tables extension adds tables. Anything else iterates over rows."
named_columns(x::Union{AbstractDict,NamedTuple}) = named_entries(x)

same_names(a, b) = keys(a) == keys(b) || issetequal(keys(a), keys(b))

function named_columns(x)
    Base.IteratorSize(x) isa Base.IsInfinite && throw(ArgumentError("these rows never end; IterableDataset(rows) makes a stream of them"))
    tables = Base.get_extension(@__MODULE__, :HuggingFaceDatasetsTablesExt)
    # Tables.jl would take the first row's names for those of all.
    is_ragged = x isa AbstractVector{<:Union{AbstractDict,NamedTuple}} && !all(row -> same_names(row, first(x)), x)
    columns = tables === nothing || is_ragged ? nothing : tables.table_columns(x)
    columns === nothing || return columns
    return columns_of_rows(checked_iterator(x), 1)
end

function stored_columns(columns, more_follow::Bool = false)
    return python_dict(identity, [name => stored_column(name, column, more_follow) for (name, column) in columns])
end
