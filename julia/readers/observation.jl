"Row `index` of whatever a transform made of a batch of `count` rows."
function observation(batch::AbstractArray, index::Int, count::Int)
    found = ndims(batch) == 0 ? nothing : size(batch, ndims(batch))
    found == count || refuse_batch(summary(batch), count)
    return batch[ntuple(_ -> :, ndims(batch) - 1)..., index]
end

function observation(batch::Union{Tuple,NamedTuple}, index::Int, count::Int)
    return map(column -> observation(column, index, count), batch)
end

function observation(batch::AbstractDict, index::Int, count::Int)
    return narrow(collect(keys(batch)), Any[observation(column, index, count) for column in values(batch)])
end

observation(batch::Py, index::Int, count::Int) = with_arguments(() -> bridge().row_of(batch, index - 1, count))

observation(batch, ::Int, count::Int) = refuse_batch(typeof(batch), count)

function refuse_batch(found, count::Int)
    throw(ArgumentError("a transform must keep the rows on the last axis of its arrays, alone or " *
                        "in dictionaries and tuples; for $count row(s) it gave a $found"))
end
