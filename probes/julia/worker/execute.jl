# Runs one probe on an adapter, in the ways that bring out state left behind.

const DIRTY_BYTES = (1 << 9, 1 << 12, 1 << 15, 1 << 18, 1 << 20, 1 << 22)
const WARM_TASKS = 8
const SECONDS_PER_REPEAT = 0.004  # Slow probes are repeated less.
const FEWEST_TIMINGS = 3
const LONGEST_HICCUP = 0.25  # Seconds.

function attempt(adapter::Adapter, task::Dict, folder::String, repeats::Int)
    try
        return ["outcome" => "done", run_probe(adapter, read_probe(task, folder), repeats)...]
    catch exception
        exception isa Unsupported || return ["outcome" => "raised", "error" => report_of(exception)]
        return ["outcome" => "unsupported", "error" => exception.reason]
    end
end

function still_works(adapter::Adapter)
    try
        return download(adapter, upload(adapter, ones(Float32, 4))) == ones(Float32, 4)
    catch
        return false
    end
end

# Julia's reductions return plain numbers, so that is what an array with no axes becomes.
function to_device(adapter::Adapter, array::HostArray)
    values = convert(Array{element_type(adapter, array.dtype)}, array.values)
    return ndims(values) == 0 ? values[] : upload(adapter, values)
end

function to_host(adapter::Adapter, tensor)
    values = tensor isa Number ? fill(tensor) : download(adapter, tensor)
    return eltype(values) in Base.values(STORED_TYPES) ? values : convert(Array{Float32}, values)
end

"The probe's operation with its gradients, from named inputs to named outputs."
function prepare(adapter::Adapter, probe::Probe)
    operation, params = operation_named(probe.operation), probe.params
    function forward(inputs::NamedTuple)
        result = operation(adapter; inputs..., params...)
        return result isa NamedTuple ? result : (; y=result)
    end
    function differentiated(inputs::NamedTuple)
        varied = NamedTuple{Tuple(probe.gradients)}(inputs)
        fixed = Base.structdiff(inputs, (; varied..., dy=nothing))
        call = own -> forward(merge(own, fixed))
        outputs, gradients = differentiate(adapter, call, varied, inputs.dy)
        return (; outputs..., named_as_gradients(gradients)...)
    end
    return in_modes(adapter, probe, isempty(probe.gradients) ? forward : differentiated)
end

function worth_repeating(seconds::Vector{Float64}, repeats::Int)
    # A hiccup of the machine can use up the time, and as a baseline it would hide a slowdown.
    doubtful = length(seconds) < FEWEST_TIMINGS && minimum(seconds) < LONGEST_HICCUP
    return length(seconds) <= repeats && (doubtful || sum(seconds) < repeats * SECONDS_PER_REPEAT)
end

"Calls twice on dirty memory, then sees whether the inputs are as they were."
function run_probe(adapter::Adapter, probe::Probe, repeats::Int)
    check_release(adapter)
    call = prepare(adapter, probe)
    inputs = (; (name => to_device(adapter, array) for (name, array) in probe.inputs)...)
    calls, devices, seconds = Dict{Symbol,Any}[], Set{String}(), Float64[]
    crowded(adapter, probe) do
        for _ in 1:2
            dirty_allocator(adapter, probe)
            outputs, elapsed = timed(adapter, call, inputs)
            union!(devices, devices_used(adapter, inputs, outputs))
            push!(calls, encoded(adapter, outputs))
            seconds = [elapsed]  # The first call compiles.
        end
        while worth_repeating(seconds, repeats)
            push!(seconds, timed(adapter, call, inputs)[2])
        end
        if haskey(probe.mode, "threads")
            last, leaked = churn(adapter, call, inputs, probe.mode["threads"])
            calls[2] = encoded(adapter, last)
            foreach(outputs -> outputs[:leaked] = encode(fill(leaked)), calls)
        end
    end
    changed = Symbol[]
    for (name, array) in probe.inputs
        to_host(adapter, inputs[name]) == array.values || push!(changed, name)
    end
    return [
        "calls" => unique(calls),
        "changed" => changed,
        "devices" => sort!(collect(devices)),
        "seconds" => minimum(seconds),  # Whatever else runs can only add time.
    ]
end

function encoded(adapter::Adapter, @nospecialize(outputs::NamedTuple))
    # A gradient that the framework left out is missing, which the judge reports.
    present = (name for name in keys(outputs) if outputs[name] !== nothing)
    return Dict{Symbol,Any}(name => encode(to_host(adapter, outputs[name])) for name in present)
end

"A plain number has no device. It was reduced where the inputs are."
function devices_used(adapter::Adapter, @nospecialize(inputs), @nospecialize(outputs))
    tensors = Any[outputs...]
    any(tensor -> tensor isa Number, tensors) && append!(tensors, inputs)
    return String[device_of(adapter, tensor) for tensor in tensors if tensor isa AbstractArray]
end

function timed(adapter::Adapter, @nospecialize(call), @nospecialize(inputs))
    started = time_ns()
    outputs = call(inputs)
    synchronize(adapter)
    return outputs, (time_ns() - started) / 1e9
end

"Leaves NaNs in free blocks of the likely sizes, for a kernel that reads stale memory."
function dirty_allocator(adapter::Adapter, probe::Probe)
    sizes = [DIRTY_BYTES..., (sizeof(array.values) for array in values(probe.inputs))...]
    blocks = [upload(adapter, fill(NaN32, size ÷ 4 + 1)) for size in sizes]
    synchronize(adapter)
    foreach(block -> discard(adapter, block), blocks)
end

function crowded(work, adapter::Adapter, probe::Probe)
    haskey(probe.mode, "headroom") || return work()
    reclaim(adapter)
    return Driver.with_all_memory_taken_but(work, probe.mode["headroom"])
end

"""
Calls from one short-lived task after another: the last outputs, and the bytes lost. CUDA.jl keeps
its handles by task. What the garbage collector can give back is not lost.
"""
function churn(adapter::Adapter, call, inputs, tasks::Int)
    outputs, free_when_warm = nothing, 0
    for number in 1:tasks
        if number == WARM_TASKS + 1
            reclaim(adapter)
            free_when_warm = Driver.free_memory()
        end
        task = Threads.@spawn timed(adapter, call, inputs)[1]
        outputs = try
            fetch(task)
        catch
            throw(task.exception)
        end
    end
    reclaim(adapter)
    return outputs, free_when_warm - Driver.free_memory()
end
