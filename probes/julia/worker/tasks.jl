# One probe, as the job describes it.
#
# Arrays arrive row-major. The same bytes are a Julia array with the axes in reverse order, so
# (batch, channel, height, width) is (width, height, channel, batch) here, and nothing is moved.

"The framework lacks this, going by its version."
struct Unsupported <: Exception
    reason::String
end

const STORED_TYPES = Dict(
    lowercase(string(T)) => T for T in
    (Bool, Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float16, Float32, Float64)
)

"`values` is in float32 for a dtype that Julia lacks."
struct HostArray
    values::Array
    dtype::String
end

struct Probe
    id::String
    operation::String
    inputs::Dict{Symbol,HostArray}
    params::NamedTuple
    gradients::Vector{Symbol}
    mode::Dict{String,Any}
end

function read_input(spec::Dict, folder::String)
    values = Array{STORED_TYPES[spec["stored"]]}(undef, reverse(spec["shape"])...)
    return HostArray(read!(joinpath(folder, spec["file"]), values), spec["dtype"])
end

function read_probe(task::Dict, folder::String)
    inputs = Dict(Symbol(name) => read_input(spec, folder) for (name, spec) in task["inputs"])
    return Probe(task, inputs)
end

function Probe(task::Dict, inputs::Dict)
    keyword(name) = name == "function" ? :func : Symbol(name)  # That one is a reserved word.
    params = (keyword(name) => value for (name, value) in task["params"])
    gradients = Symbol[Symbol(name) for name in task["gradients"]]
    return Probe(task["id"], task["operation"], inputs, (; params...), gradients, task["mode"])
end

function encode(values::Array)
    return Dict{String,Any}(
        "stored" => lowercase(string(eltype(values))),
        "shape" => Int[reverse(size(values))...],
        "data" => Base64.base64encode(values),
    )
end
