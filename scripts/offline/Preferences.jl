module Preferences

import TOML  # as the real one does

function load_preference(package::Module, key, default)
    uuid = Base.PkgId(package).uuid
    # A package that reads one while it precompiles is compiled again when it changes.
    ccall(:jl_generating_output, Cint, ()) == 1 && Base.record_compiletime_preference(uuid, key)
    return get(Base.get_preferences(uuid), key, default)
end

macro load_preference(key, default = nothing)
    return :(load_preference($__module__, $(esc(key)), $(esc(default))))
end

end
