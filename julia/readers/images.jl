# Images. Python plans their decoding, and its kernels can then run on any of Julia's threads.

"Images of one layout. Those in the decode-once store need no Python."
struct Images{T,N} <: Reader
    decoder::Py
    dims::Dims{N}
    units::Int  # the address of each position's offset in the store, in units of 8 bytes; 0 without a store
    store::Int
end

function Reader(::Val{:images}, spec::Py)
    dims = Tuple(reverse!(as_ints(spec["shape"])))
    T = NUMBERS[as_string(spec["dtype"])]
    return Images{T,length(dims)}(spec["reader"], dims, as_int(spec["units"]), as_int(spec["store"]))
end

isdense(::Images) = true

"Where an image lies in the store, or 0 if that is not known."
offset(r::Images, position::Int) = r.units == 0 ? 0 : 8 * load(Int64, r.units + 8 * position)

"The task that decodes these images, or `nothing` if all are in the store."
function start(r::Images{T}, positions::Vector{Int}) where {T}
    all(position -> offset(r, position) != 0, positions) && return nothing
    return with_python() do
        task = r.decoder.task_if_unstored(int_numpy(positions))
        isnone(task) ? nothing : ImageTask(task, T, (r.dims..., length(positions)), length(positions), false, task.call())
    end::Union{Nothing,ImageTask}
end

function take(r::Images{T}, positions::Vector{Int}) where {T}
    batch = new_batch(T, r.dims..., length(positions))
    offsets, width = Int[offset(r, position) for position in positions], sizeof(T) * prod(r.dims)
    0 in offsets && return decode!(batch, r.decoder, positions)
    GC.@preserve batch for (i, stored) in enumerate(offsets)
        copy_bytes(Int(pointer(batch)) + (i - 1) * width, r.store + stored, width)
    end
    return batch
end

function cell(r::Images{T}, position::Int) where {T}
    stored = offset(r, position)
    stored == 0 && return decode!(Array{T}(undef, r.dims), r.decoder, [position])
    return copy_from(r.store + stored, T, r.dims)
end

function decode!(batch::Array, decoder::Py, positions::Vector{Int})
    GC.@preserve batch with_python(() -> decoder.take_into(int_numpy(positions), Int(pointer(batch))))
    return batch
end

"An output of an entry that draws, such as images under `with_image_transforms`."
struct Derived <: Reader
    reader::Py
    dense::Bool
end

Reader(::Val{:derived}, spec::Py) = Derived(spec["reader"], pytruth(spec["reader"].dense))

isdense(r::Derived) = r.dense

function take(r::Derived, positions::Vector{Int})
    draws = fresh_draws(length(positions))
    started = with_python(() -> from_started(work -> work.finish(), r.reader.started(int_numpy(positions), python_draws(draws))))
    return started isa Some ? something(started) : finish((work, outs) -> work.run(outs), started, false)
end

"""
What Python has started: `Some` of a finished batch, or a task for the kernels. Work that they cannot
take goes to `in_python`.
"""
function from_started(in_python, started::Py)
    pyisinstance(started, bridge().Work) || return Some(to_julia(started, missing))
    spec = started.for_julia()
    isnone(spec) && return Some(to_julia(in_python(started), missing))
    dtype, shapes, stacks, count, has_steps, call = spec
    dims = pytruth(stacks) ? Tuple(reverse!(as_ints(shapes))) : Dims{3}[Tuple(reverse!(as_ints(shape))) for shape in shapes]
    return ImageTask(started, NUMBERS[as_string(dtype)], dims, as_int(count), pytruth(has_steps), call)
end

"Python's `ImageTask` or `ImageWork`: a batch of images that is planned, and has yet to be decoded."
struct ImageTask
    task::Py
    eltype::DataType
    dims::Union{Dims,Vector{Dims{3}}}  # of the batch, or of each image if they differ
    count::Int  # of its images
    has_steps::Bool  # whether Python has more to do after the kernels
    kernel::Ptr{Cvoid}  # `hfb_run`, or null
    settings::Ptr{Cvoid}
    piece::Int  # images for each call of it
end

function ImageTask(task::Py, T::Type, dims, count::Int, has_steps::Bool, call::Py)
    kernel, settings, piece = as_ints(call)
    return ImageTask(task, T, dims, count, has_steps, Ptr{Cvoid}(kernel), Ptr{Cvoid}(settings), piece)
end

allocate(T::Type, dims::Dims) = new_batch(T, dims...)
allocate(T::Type, dims::Vector{Dims{3}}) = Array{T,3}[Array{T}(undef, each) for each in dims]

addresses(batch::Array, count::Int) = Int[Int(pointer(batch)) + i * (sizeof(batch) ÷ count) for i in 0:count-1]
addresses(images::Vector{<:Array}, ::Int) = Int[Int(pointer(image)) for image in images]

"""
The batch of a task. With `here` the kernels run on this thread. What is left goes to
`in_python(task, addresses)`, which has Python's pool of threads, and Pillow.
"""
function finish(in_python, task::ImageTask, here::Bool)
    batch = allocate(task.eltype, task.dims)
    GC.@preserve batch task begin
        outs = addresses(batch, task.count)::Vector{Int}
        (here && run_kernels(task, outs) && !task.has_steps) || with_python(() -> in_python(task.task, int_numpy(outs)))
    end
    return batch
end

"Whether they did every image."
function run_kernels(task::ImageTask, outs::Vector{Int})
    task.kernel == C_NULL && return false
    left = 0
    for start in 0:task.piece:length(outs)-1
        stop = min(start + task.piece, length(outs))
        left += @ccall $(task.kernel)(task.settings::Ptr{Cvoid}, outs::Ptr{Int}, start::Int, stop::Int)::Int
        GC.safepoint()  # another thread's collection waits for this one
    end
    return left == 0
end
