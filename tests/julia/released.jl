# What the recorders in golden/ and test_released.jl share.

const PUBLIC = [:Column, :Value, :features, :class_names, :int2str, :str2int, :class_counts, :from_csv, :from_json,
    :from_parquet, :state_dict, :load_state_dict!, :set_epoch!, :stats, :to_image, :with_python, :RowError, :PythonError]

"A line for each public name, for each number of arguments that it takes, and for each keyword."
function public_names()
    lines = String[]
    for name in union(names(HuggingFaceDatasets), PUBLIC)
        push!(lines, string(Base.isexported(HuggingFaceDatasets, name) ? "export " : "public ", name))
        value = getglobal(HuggingFaceDatasets, name)
        value isa Union{Function,Type} || continue
        for method in filter(m -> m.module === HuggingFaceDatasets, collect(methods(value)))
            push!(lines, "$name takes $(method.nargs - 1)$(method.isva ? "..." : "")")
            append!(lines, "$name; $(endswith(string(key), "...") ? "..." : key)" for key in Base.kwarg_decl(method))
        end
    end
    return sort!(unique!(lines))
end
