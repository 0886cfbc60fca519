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
function start(r::Images, positions::Vector{Int})
    all(position -> offset(r, position) != 0, positions) && return nothing
    return with_python() do
        task = r.decoder.task_if_unstored(int_numpy(positions))
        isnone(task) ? nothing : ImageTask(r, task)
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

"Images under `with_image_transforms`, each `(width, height, channels)`. They have `dims`, if they share them."
struct Transformed{T} <: Reader
    decoder::Py
    dims::Union{Nothing,Dims{3}}
end

function Reader(::Val{:transformed}, spec::Py)
    dims = isnone(spec["shape"]) ? nothing : Tuple(reverse!(as_ints(spec["shape"])))
    return Transformed{NUMBERS[as_string(spec["dtype"])]}(spec["reader"], dims)
end

isdense(r::Transformed) = r.dims !== nothing

from_started(r::Transformed, task::Py) = ImageTask(r, task)

function take(r::Transformed, positions::Vector{Int})
    plan_task() = r.decoder.start(int_numpy(positions), python_draws(fresh_draws(length(positions))), true)
    task = with_python(() -> ImageTask(r, plan_task()))
    return finish((work, outs) -> work.run(outs), task, false)
end

"An image's random numbers depend on the key and on its own place alone."
struct Draws
    key::UInt64
    places::Vector{Int}
end

fresh_draws(count::Int) = Draws(rand(UInt64), 0:count-1)

python_draws(draws::Draws) = bridge().Draws(draws.key, int_numpy(draws.places))
python_draws(::Nothing) = pybuiltins.None

"Python's `Task`: a batch of images that is planned, and has yet to be decoded."
struct ImageTask
    task::Py
    eltype::DataType
    dims::Union{Dims,Vector{Dims{3}}}  # of the batch, or of each image if they differ
    kernel::Ptr{Cvoid}  # `hfb_run`, or null
    settings::Ptr{Cvoid}
    piece::Int  # images for each call of it
end

function ImageTask(r::Union{Images{T},Transformed{T}}, task::Py) where {T}
    dims = r.dims !== nothing ? (r.dims..., pylen(task.jobs)) :
           Dims{3}[Tuple(as_ints(shape)[[2, 1, 3]]) for shape in task.jobs["out"].tolist()]
    kernel, settings, piece = as_ints(task.call())
    return ImageTask(task, T, dims, Ptr{Cvoid}(kernel), Ptr{Cvoid}(settings), piece)
end

allocate(T::Type, dims::Dims) = new_batch(T, dims...)
allocate(T::Type, dims::Vector{Dims{3}}) = Array{T,3}[Array{T}(undef, each) for each in dims]

addresses(batch::Array) = Int[Int(pointer(batch)) + i * sizeof(batch) ÷ size(batch)[end] for i in 0:size(batch)[end]-1]
addresses(images::Vector{<:Array}) = Int[Int(pointer(image)) for image in images]

"""
The batch of a task. With `here` the kernels run on this thread. What is left goes to
`in_python(task, addresses)`, which has Python's pool of threads, and Pillow.
"""
function finish(in_python, task::ImageTask, here::Bool)
    batch = allocate(task.eltype, task.dims)
    GC.@preserve batch task begin
        outs = addresses(batch)::Vector{Int}
        (here && run_kernels(task, outs)) || with_python(() -> in_python(task.task, int_numpy(outs)))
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
