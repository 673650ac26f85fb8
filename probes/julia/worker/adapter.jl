# What the worker asks of a framework. The defaults are for arrays in the CPU's memory.
#
# An adapter's file imports its framework, adds methods here and in operations.jl, and ends with
# an instance of its type.

abstract type Adapter end

"The framework's version, as text."
function version end

"Throws `Unsupported` for a release that the adapter cannot drive."
check_release(::Adapter) = nothing

"Starts up on \"gpu\" or \"cpu\", and returns which it became."
start(::Adapter, device::String) = "cpu"

"What is known once the GPU has started, such as `\"cuda\" => \"12.6\"`."
gpu_facts(::Adapter) = Pair{String,String}[]

"The Julia type of a dtype."
element_type(::Adapter, dtype::String) = STORED_TYPES[dtype]

upload(::Adapter, values::Array) = copy(values)
download(::Adapter, tensor::AbstractArray) = Array(tensor)

"Where the tensor is: \"gpu\" or \"cpu\"."
device_of(::Adapter, tensor::AbstractArray) = "cpu"

"Waits for all work that was started."
synchronize(::Adapter) = nothing

"Hands a tensor's memory back to the allocator."
discard(::Adapter, tensor) = nothing

"Hands all unused memory back to the driver."
reclaim(::Adapter) = GC.gc()

"`call`, made to run in the probe's modes."
in_modes(::Adapter, probe::Probe, call) = call

"""
    differentiate(adapter, call, varied, dy) -> outputs, gradients

`call` maps the named tuple `varied` to named outputs. The gradients are those of `sum(y .* dy)`.
"""
function differentiate end

"The result of `make`, which takes no part in any gradient."
constant(make, ::Adapter) = make()
