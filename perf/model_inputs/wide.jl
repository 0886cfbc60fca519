# CPU seconds of the first `DataFrame` of a wide dataset, which must not compile for its width, and of the next.

Base.find_package("DataFrames") === nothing && (println("NaN NaN"); exit())

using DataFrames, HuggingFaceDatasets

cpu_seconds() = ccall(:clock, Clong, ()) / 1e6

function seconds(width)
    columns = Dict("c$i" => rand(Float32, 1000) for i in 1:width)
    ds, began = Dataset(columns), cpu_seconds()
    frame = DataFrame(ds)
    spent = cpu_seconds() - began
    all(frame[!, name] == values for (name, values) in columns) || error("the frame holds other values")
    return spent
end

seconds(2)
println(seconds(785), " ", seconds(785))
