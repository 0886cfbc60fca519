module UnsafePointers

"A pointer whose properties point to the fields of its target. `p[!]` loads without wrapping."
struct UnsafePtr{T} <: Ref{T}
    address::Ptr{T}
    UnsafePtr{T}(p::Ptr) where {T} = new{T}(Ptr{T}(p))
end
UnsafePtr(p::Ptr{T}) where {T} = UnsafePtr{T}(p)

Base.pointer(p::UnsafePtr) = getfield(p, :address)
(::Type{Ptr{T}})(p::UnsafePtr) where {T} = Ptr{T}(pointer(p))
Base.:(==)(p::UnsafePtr, q::Ptr) = pointer(p) == q
Base.String(p::UnsafePtr) = unsafe_string(Ptr{UInt8}(p))

wrap(x) = x
wrap(x::Ptr) = UnsafePtr(x)
wrap(x::Cstring) = UnsafePtr(pointer(x))

Base.getindex(p::UnsafePtr, ::typeof(!)) = unsafe_load(pointer(p))
Base.getindex(p::UnsafePtr, i::Integer = 1) = wrap(unsafe_load(pointer(p), i))
Base.setindex!(p::UnsafePtr{T}, x) where {T} = unsafe_store!(pointer(p), convert(T, x))

@inline Base.getproperty(p::UnsafePtr, name::Symbol) = field(p, Val(name))
@generated function field(p::UnsafePtr{T}, ::Val{name}) where {T,name}
    i = Base.fieldindex(T, name)
    return :(UnsafePtr{$(fieldtype(T, i))}(pointer(p) + $(fieldoffset(T, i))))
end

end
