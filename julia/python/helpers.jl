# Running a function on a given thread, without taking Ctrl-C from the user's code.
#
# Julia throws an interrupt in whichever task the first thread runs next. While a lock changes hands
# that breaks the lock, and in a task that is finishing it ends the process. So helpers never
# finish, and they put interrupts off, as does whoever waits for one.

const IDLE_HELPERS = Dict{Int,Vector{Channel{Any}}}()  # by thread, the inbox of each
const HELPERS_LOCK = Threads.SpinLock()

"Start `f()` on a thread. The channel gives its value, or a `Failure`."
function start_on(@nospecialize(f), thread::Int)
    reply = Channel{Any}(1)
    disable_sigint() do
        inbox = @lock HELPERS_LOCK let idle = get!(Vector{Channel{Any}}, IDLE_HELPERS, thread)
            isempty(idle) ? nothing : pop!(idle)
        end
        put!(inbox === nothing ? new_helper(thread, reply) : inbox, f => reply)
    end
    return reply
end

run_on(@nospecialize(f), thread::Int) = value_or_throw(disable_sigint(() -> take!(start_on(f, thread))))

function new_helper(thread::Int, first_reply::Channel{Any})
    inbox = Channel{Any}(1)
    task = Task(() -> disable_sigint(() -> foreach(job -> help(job..., inbox, thread), inbox)))
    bind(first_reply, task)  # an interrupt can end a task before its first line
    schedule_on(thread, task)
    return inbox
end

function help(@nospecialize(f), reply::Channel{Any}, inbox::Channel{Any}, thread::Int)
    outcome = value_or_failure(() -> Base.invokelatest(f))
    @lock HELPERS_LOCK push!(IDLE_HELPERS[thread], inbox)
    put!(reply, outcome)
end

function schedule_on(thread::Int, task::Task)
    task.sticky = true
    ccall(:jl_set_task_tid, Cint, (Any, Cint), task, thread - 1)
    return schedule(task)
end
