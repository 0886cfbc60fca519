# The one type of a loader's batches, so that a loop over them is compiled for it.

"That of a batch in the `NamedTuple` format, found without decoding. `Any` in other formats."
function batch_type(ds::SplitBase)
    format = handle(ds).transform
    source = format isa Named ? first_plan(ds) : nothing
    source !== nothing && source.native || return Any
    return typeof(read_batch(source, format, Int[], Draws(0, Int[])))
end

first_plan(ds::Dataset) = plan(ds)
first_plan(stream::IterableDataset) = (cursor = Cursor(copy(stream), 1); looking(() -> has_row!(cursor)) ? cursor.plan : nothing)

"What the loader's own transforms make of a batch of type `B`, if Julia can tell."
function result_type(B::Type, transform, random_transform)
    T = B === Any ? Any : Base.promote_op(applied, typeof(transform), B, Int)
    T = T === Any || random_transform === nothing ? T : Base.promote_op(random_transform, T, Xoshiro)
    return isconcretetype(T) ? T : Any
end

"The batch as a `B`. A stream's later rows may have another form than its first."
conformed(@nospecialize(B::Type), @nospecialize(batch)) = batch isa B ? batch : refitted(B, batch)

function refitted(B::Type, batch)
    names = fieldnames(B)
    batch isa NamedTuple{names} || throw(ArgumentError("the format of a Loader's dataset has changed; make a new Loader"))
    return B(map(name -> refitted(fieldtype(B, name), batch[name], name), names))
end

function refitted(T::Type, column::AbstractArray, name::Symbol)
    try
        return convert(T, ndims(T) == 1 ? slices(column) : column)
    catch e
        e isa Union{MethodError,InexactError} || rethrow()
    end
    throw(ArgumentError("column $(repr(string(name))) was a $T in the first rows, and is now a $(typeof(column)). " *
                        "Give it one form, as with `with_padding` or `filter`, or use the \"julia\" format"))
end
