# The arrays that batches are written into. Julia frees a large one only in a full collection, and
# the system clears each new one, so `Loader(ds; buffer = true)` uses them again.

"The arrays of batches that a loader's consumer is done with, the oldest first."
struct Spares
    arrays::Vector{Array}
    lock::Threads.SpinLock
end

Spares() = Spares(Array[], Threads.SpinLock())

const LOAN = :HuggingFaceDatasets_loan  # a task's spares, and the arrays of the batch that it reads
const LEAST_REUSED = 1 << 14  # bytes
const NO_ARRAYS = Array[]

"`f()`, and the arrays that `new_batch` gave it meanwhile."
lending(f, ::Nothing) = f(), NO_ARRAYS

function lending(f, spares::Spares)
    lent = Array[]
    return task_local_storage(f, LOAN, spares => lent), lent
end

"No more are kept than this many `batches` have, as their sizes may never come again."
function give_back!(spares::Spares, lent::Vector{Array}, batches::Int)
    @lock spares.lock begin
        append!(spares.arrays, lent)
        deleteat!(spares.arrays, 1:length(spares.arrays)-batches*length(lent))
    end
end

"An array for a batch, which its reader will fill."
function new_batch(::Type{T}, dims::Int...) where {T}
    loan = sizeof(T) * prod(dims) < LEAST_REUSED ? nothing : get(task_local_storage(), LOAN, nothing)
    loan === nothing && return fresh_batch(T, dims)
    spares, lent = loan::Pair{Spares,Vector{Array}}
    spare = @lock spares.lock let at = findlast(array -> eltype(array) === T && size(array) == dims, spares.arrays)
        at === nothing ? nothing : popat!(spares.arrays, at)
    end
    return last(push!(lent, spare === nothing ? fresh_batch(T, dims) : spare))::Array{T,length(dims)}
end

function fresh_batch(::Type{T}, dims::Dims) where {T}
    batch = Array{T}(undef, dims)
    # A large array is fresh memory, and faulting it in by small pages takes longer than the copy.
    @static if Sys.islinux()
        page, MADV_HUGEPAGE = 1 << 21, 14
        sizeof(batch) < 2page || GC.@preserve batch begin
            start, stop = cld(Int(pointer(batch)), page) * page, Int(pointer(batch)) + sizeof(batch)
            @ccall madvise(start::Int, (stop - start)::Csize_t, MADV_HUGEPAGE::Cint)::Cint
        end
    end
    return batch
end
