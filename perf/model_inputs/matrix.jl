# A table as columns and as one standardized matrix: SOURCE

include("../harness.jl")

let ds = load_from_disk(only(ARGS))
    columns = shuffling(ds)
    matrix = shuffling(HuggingFaceDatasets.with_matrix(ds, "x", ds.column_names; standardize = true))
    serve(["columns: columns" => Pass(() -> columns), "matrix: matrix" => Pass(() -> matrix)])
end
