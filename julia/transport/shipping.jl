# Sending a function to another process with all that it needs from the user's script.
#
# `serialize` sends a named function by its name alone, which a worker that never ran the script
# cannot look up. Here the script's functions and types go whole, with the globals that they use,
# and arrive in a fresh module, so that they replace nothing.

struct Shipment
    packages::Vector{Base.PkgId}
    bytes::Vector{UInt8}
end

function in_script(m::Module)
    root = Base.moduleroot(m)
    (root === Base || root === Core || root === @__MODULE__) && return false  # most types, and quickly
    return root === Main || m === DESERIALIZED || !(root in Base.loaded_modules_array())
end

need!(list::Vector, item) = item in list ? list : push!(list, item)

# Each of these goes in place of an object, and arrives as the other end's counterpart of it.
struct ScriptModule end
struct KnownType end
struct PythonObject end

function Serialization.serialize(s::Shipper, m::Module)
    in_script(m) && return write_as(s, ScriptModule, findfirst(==(m), need!(s.modules, m)))
    need!(s.packages, Base.PkgId(m))
    invoke(serialize, Tuple{AbstractSerializer,Module}, s, m)
end

function Serialization.deserialize(s::Shipper, ::Type{ScriptModule})
    index = deserialize(s)::Int
    index > length(s.modules) && push!(s.modules, Module(:Script))
    return s.modules[index]
end

function Serialization.serialize(s::Shipper, name::Core.TypeName)
    s.replying && number_of(s, name) !== nothing && return write_as(s, KnownType, number_of(s, name))
    T = name.wrapper
    for signature in (Tuple{T,Vararg}, Tuple{Type{<:T},Vararg})
        for with_keywords in (signature, Tuple{typeof(Core.kwcall),Any,signature.parameters...})
            for match in Base._methods_by_ftype(with_keywords, -1, Base.get_world_counter())
                in_script(match.method.module) && need!(s.needs, match.method)
            end
        end
    end
    invoke(serialize, Tuple{AbstractSerializer,Core.TypeName}, s, name)
end

Serialization.deserialize(s::Shipper, ::Type{KnownType}) = s.objects[deserialize(s)]

function Serialization.serialize(s::Shipper, ref::GlobalRef)
    in_script(ref.mod) && isdefined(ref.mod, ref.name) && need!(s.needs, (ref.mod, ref.name))
    write_global(s, ref)
end

function Serialization.serialize(s::Shipper, x::Py)
    name = with_python(() -> is_a(x, "types", "ModuleType") ? as_string(x.__name__) : nothing)
    write_as(s, PythonObject, name === nothing ? Pickled(x) : name)
end

function Serialization.deserialize(s::Shipper, ::Type{PythonObject})
    content = deserialize(s)
    return with_python(() -> content isa String ? pyimport(content) : unpickle(content))
end

"Pack `value`. `objects` gets what `Shipper(io, objects; replying = true)` needs to read replies."
function ship(@nospecialize(value), objects::Dict{UInt64,Any} = Dict{UInt64,Any}())
    s = Shipper(IOBuffer(), objects)
    serialize(s, value)
    for need in s.needs  # it grows as we go
        if need isa Method
            serialize(s, need)
        else
            m, name = need
            serialize(s, (m, name, isconst(m, name), getglobal(m, name)))
            # `Inner.f` names no global in the code, so all of a script's own module goes.
            inner = getglobal(m, name)
            if inner isa Module && inner !== Main && in_script(inner)
                foreach(n -> need!(s.needs, (inner, n)), own_names(inner))
            end
        end
    end
    serialize(s, nothing)
    extension = image_extension()  # it changes what `py2jl` gives, though no code names it
    extension === nothing || need!(s.packages, Base.PkgId(extension.ImageCore))
    return Shipment(s.packages, take!(s.io))
end

function own_names(m::Module)
    written(name) = isdefined(m, name) && !startswith(string(name), '#') && !(name in (:eval, :include))
    return filter(written, names(m; all = true))
end

function unpack(shipment::Shipment, objects::Dict{UInt64,Any} = Dict{UInt64,Any}())
    for package in setdiff(shipment.packages, [Base.PkgId(@__MODULE__)])
        # An extension has no source of its own to find, and loads with the packages that trigger it.
        foreach(Base.require, get(Base.EXT_PRIMED, package, [package]))
    end
    s = Shipper(IOBuffer(shipment.bytes), objects)
    value = Base.invokelatest(deserialize, s)
    while (need = Base.invokelatest(deserialize, s)) !== nothing
        need isa Method || define(need...)  # reading a method has added it
    end
    return value
end

function define(m::Module, name::Symbol, constant::Bool, @nospecialize(value))
    isdefined(Base, name) && Base.isexported(Base, name) && getglobal(Base, name) === value && return
    Core.eval(m, Expr(constant ? :const : :global, Expr(:(=), name, QuoteNode(value))))
end
