module MacroTools

const isexpr = (x, heads...) -> x isa Expr && x.head in heads

# In a pattern, `x_` binds anything, `x_T` a value of type T, and `xs__` the remaining arguments.
hole(x) = x isa Symbol ? match(r"^([a-z]+)_(_|[A-Z]\w*)?$", String(x)) : nothing
holes(x) = x isa Expr ? reduce(vcat, holes.(x.args); init = Symbol[]) :
           hole(x) === nothing ? Symbol[] : [Symbol(hole(x)[1])]
parts(x::Expr) = filter(a -> !(a isa LineNumberNode), x.args)
unblock(x) = isexpr(x, :block) && length(parts(x)) == 1 ? unblock(only(parts(x))) : x

function bind!(found, pattern, x)
    pattern, x = unblock(pattern), unblock(x)
    if (h = hole(pattern)) !== nothing
        found[Symbol(h[1])] = x
        return h[2] === nothing || x isa getfield(Base, Symbol(h[2]))
    end
    pattern isa Expr || return pattern == x
    isexpr(x, pattern.head) || return false
    wanted, given = parts(pattern), parts(x)
    for (i, p) in enumerate(wanted)
        if (h = hole(p)) !== nothing && h[2] == "_"
            found[Symbol(h[1])] = given[i:end]
            return true
        end
        i <= length(given) && bind!(found, p, given[i]) || return false
    end
    return length(wanted) == length(given)
end

macro capture(x, pattern)
    assignments = [:($(esc(name)) = matched ? found[$(QuoteNode(name))] : nothing) for name in holes(pattern)]
    return quote
        found = Dict{Symbol,Any}()
        matched = bind!(found, $(QuoteNode(pattern)), $(esc(x)))
        $(assignments...)
        matched
    end
end

end
