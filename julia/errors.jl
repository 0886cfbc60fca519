"""
    RowError

A cell could not be read. `column`, `row` (counted from 1) and `file` say which. The row is 0
if the whole column is damaged.
"""
struct RowError <: Exception
    msg::String
    column::String
    row::Int
    file::Union{Nothing,String}
end

Base.showerror(io::IO, e::RowError) = print(io, "RowError: ", e.msg)

"""
    PythonError

A Python exception on its way to another thread or process, where printing a `PyException` would
crash. `type` is the name of its class.
"""
struct PythonError <: Exception
    type::String
    msg::String
    traceback::String
end

Base.showerror(io::IO, e::PythonError) = print(io, "Python: ", e.type, ": ", e.msg, "\n", e.traceback)

# Thrown by readers, which know that a cell is bad but not where. Python then finds the row.
struct BadCell <: Exception end

# An error as a value, to be thrown by whoever waits for it.
struct Failure
    error::Any
end

function value_or_failure(@nospecialize(f), describe = identity)
    try
        return f()
    catch e
        return Failure(describe(e))
    end
end

value_or_throw(@nospecialize(outcome)) = outcome isa Failure ? throw(outcome.error) : outcome

class_name(x::Py) = pystr(String, pytype(x).__name__)

"The Julia error that a Python exception stands for, or the exception itself."
function translate(e::PyException)
    value = e.v
    name = class_name(value)
    if name == "JuliaError" && pylen(value.args) > 0 && pyisjl(value.args[0])
        return pyjlvalue(value.args[0])
    elseif name == "RowError" && !pyis(value.column, pybuiltins.None)
        return RowError(value)
    end
    name == "UnknownNameError" && return ArgumentError(pystr(String, value))
    name == "KeyboardInterrupt" && return InterruptException()
    name == "CellError" && return BadCell()
    return e
end

function RowError(error::Py)
    row = pyconvert(Int, error.row, -1)
    msg = replace(pystr(String, error), ", row $row" => ", row $(row + 1)"; count = 1)
    file = pyis(error.file, pybuiltins.None) ? nothing : pystr(String, error.file)
    return RowError(msg, pystr(String, error.column), row + 1, file)
end

portable(@nospecialize(e)) = e

portable(e::PyException) = with_python() do
    frames = pystr("").join(pyimport("traceback").format_tb(e.b))
    PythonError(class_name(e.v), pystr(String, e.v), pystr(String, frames))
end

const JULIA_WORDS = Dict("True" => "true", "False" => "false", "None" => "nothing", "with_batch_transform" => "with_jltransform",
    "hfbridge.vision" => "HuggingFaceDatasets.Vision")

"A message of the Python core, with Julia's names. What it quotes is the user's, and stays."
function in_julia_words(message::String, words::Dict{String,String} = JULIA_WORDS)
    worded = replace(message, r"(?<!\w)'[^']*'|\"[^\"]*\"|[\w/.-]*\w" => word -> get(words, word, word))
    return replace(worded, r"(?<=\w=|must be |' or )'([^'\"]*)'" => s"\"\1\"")  # the values of options
end
