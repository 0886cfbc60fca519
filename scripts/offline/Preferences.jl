module Preferences

# No preference is ever set, so PythonCall reads its environment variables.
macro load_preference(key, default = nothing)
    return esc(default)
end

end
