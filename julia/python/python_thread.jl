# Python runs on one of Julia's threads. Every call into it goes through `with_python`, which hands
# the call to that thread and waits.

const PYTHON_THREAD = Ref(1)

claim_python_thread() = PYTHON_THREAD[] = holds_python() ? Threads.threadid() : 1

"""
    with_python(f)

Call `f()` on the thread that owns the Python interpreter, and return its result or throw its error.
This package does so by itself; use it for your own Python calls from other threads.

```jldoctest
julia> using PythonCall

julia> fetch(Threads.@spawn HuggingFaceDatasets.with_python(() -> pylen(pylist(1:3))))
3
```
"""
function with_python(@nospecialize(f))
    holds_python() || return run_on(() -> serve(f), PYTHON_THREAD[])
    task = current_task()
    sticky, task.sticky = task.sticky, true  # `f` may yield, and must wake on this thread
    try
        return f()
    catch e
        rethrow(e isa PyException ? translate(e) : e)
    finally
        task.sticky = sticky
    end
end

function serve(@nospecialize(f))
    python_is_up() || return Failure(ErrorException("Python has shut down"))
    return PythonCall.GIL.lock(() -> value_or_failure(() -> with_python(f), portable))
end

const CALLBACKS = ReentrantLock()

"""
`with_python` for a call that may run Julia code inside Python's frames, by what is `involved` in
it. Such code can yield, and two of these calls that took turns would unwind Python's one stack out
of order. The lock is taken on Python's thread, as that is the task on which the callbacks run.
"""
function with_callbacks(@nospecialize(f), @nospecialize(involved...))
    return with_python(any(calls_back, involved) ? () -> @lock(CALLBACKS, f()) : f)
end

calls_back(x) = x isa Function

"`with_python` for a call that checks a user's arguments, whose complaints are `ArgumentError`s."
function with_arguments(@nospecialize(f), words::Dict{String,String} = JULIA_WORDS)
    return with_python() do
        try
            f()
        catch e
            (; ValueError, TypeError, FileNotFoundError, ConnectionError) = pybuiltins
            refusals = (ValueError, TypeError, FileNotFoundError, ConnectionError)
            refused = e isa PyException && pyisinstance(e.v, refusals) && translate(e) === e
            refused ? throw(ArgumentError(in_julia_words(pystr(String, e.v), words))) : rethrow()
        end
    end
end
