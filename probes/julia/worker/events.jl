# The worker's line of JSON events to the orchestrator.

const PREFIX = "gpumatrix-event "
const LOG_MARKER = "gpumatrix-probe "
const EVENTS = stdout

"Takes stdout for the events. Whatever else is printed goes to stderr, the log."
claim_stdout() = redirect_stdout(stderr)

function send(event::String, facts::Pair...)
    line = IOBuffer()
    # The first newline ends any line that a banner left open.
    print(line, '\n', PREFIX)
    write_json(line, Dict{String,Any}("event" => event, facts...))
    print(line, '\n')
    write(EVENTS, take!(line))
    flush(EVENTS)
end

function announce(probe::String)
    Libc.flush_cstdio()
    print(stderr, "\n$LOG_MARKER$probe\n")
    flush(stderr)
    send("begin", "probe" => probe)
end

"The exception being handled, for a `catch` block. Its message comes last, as in Python."
function report_of(exception)
    # Zygote's frames spell out types of megabytes, so only names and places are kept.
    frames = first(stacktrace(catch_backtrace()), 30)
    places = ["  $(frame.func) at $(frame.file):$(frame.line)\n" for frame in reverse(frames)]
    while exception isa Union{LoadError,InitError}
        exception = exception.error
    end
    message = first(sprint(showerror, exception; context=:limit => true), 4000)
    kind = string(nameof(typeof(exception)))
    named = startswith(message, kind) ? message : "$kind: $message"
    return join(places) * replace(strip(named), r"\s*\n\s*" => " ")
end
