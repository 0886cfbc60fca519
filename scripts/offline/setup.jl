# Fills the active project without Julia's registry. The argument is the folder of the real
# PythonCall. Each other file here stands in for the part of one helper that PythonCall calls.
import Pkg, TOML

const PYTHONCALL = only(ARGS)
const DEPOT = first(DEPOT_PATH)

function write_toml(path, table)
    mkpath(dirname(path))
    open(io -> TOML.print(io, table), path, "w")
end

function uuid_of(name, project)
    return get(() -> TOML.parsefile(joinpath(Sys.STDLIB, name, "Project.toml"))["uuid"], project["deps"], name)
end

function package_standin(name, project)
    folder = joinpath(DEPOT, "standins", name)
    version = string(VersionNumber(project["compat"][name]))
    imports = match(r"^import ([\w, ]*\w)"m, read(joinpath(@__DIR__, "$name.jl"), String))
    deps = Dict(dep => uuid_of(dep, project) for dep in (imports === nothing ? [] : split(imports[1], ", ")))
    write_toml(joinpath(folder, "Project.toml"),
        Dict("name" => name, "uuid" => project["deps"][name], "version" => version, "deps" => deps))
    cp(joinpath(@__DIR__, "$name.jl"), joinpath(mkpath(joinpath(folder, "src")), "$name.jl"); force = true)
    return folder
end

# Pkg tries to download General whenever a depot has no registry at all.
write_toml(joinpath(DEPOT, "registries", "Empty", "Registry.toml"),
    Dict("name" => "Empty", "uuid" => "5d1c7f0e-6f5b-4f0b-9a57-0c1f4a7e2b39", "packages" => Dict()))

project = TOML.parsefile(joinpath(PYTHONCALL, "Project.toml"))
standins = [package_standin(name, project)
            for name in ("CondaPkg", "MacroTools", "Preferences", "Tables", "UnsafePointers")]
Pkg.offline(true)
Pkg.develop([Pkg.PackageSpec(; path) for path in [standins; PYTHONCALL; dirname(dirname(@__DIR__))]])
Pkg.precompile(strict = true)
