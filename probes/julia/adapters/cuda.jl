# What Flux and Knet share: arrays and streams from CUDA.jl, 3.0 and later.
#
# The including file binds `CUDA` to that package, or to `nothing` where the project lacks it.

abstract type CudaAdapter <: Worker.Adapter end

const ON_GPU = Ref(false)

function Worker.start(::CudaAdapter, device::String)
    device == "cpu" && return "cpu"
    CUDA === nothing && error("The project lacks CUDA.jl.")
    CUDA.functional(true) || error("CUDA.jl is not functional")
    CUDA.device!(0)  # Knet chooses the emptiest GPU as it loads.
    CUDA.allowscalar(false)  # Or an operation with no kernel would quietly run on the CPU.
    ON_GPU[] = true
    return "gpu"
end

function Worker.gpu_facts(::CudaAdapter)
    # Early 3.x releases have a function of their own for this.
    toolkit = isdefined(CUDA, :toolkit_version) ? CUDA.toolkit_version() : CUDA.runtime_version()
    return ["cuda" => "$(toolkit.major).$(toolkit.minor)"]
end

Worker.upload(::CudaAdapter, values::Array) = ON_GPU[] ? CUDA.CuArray(values) : copy(values)

storage(tensor::AbstractArray) = parent(tensor) === tensor ? tensor : storage(parent(tensor))
is_on_gpu(tensor::AbstractArray) = ON_GPU[] && storage(tensor) isa CUDA.CuArray

function Worker.download(::CudaAdapter, tensor::AbstractArray)
    (is_on_gpu(tensor) && tensor !== storage(tensor)) || return Array(tensor)
    # A gradient can be a transposed view, which `Array` may read element by element.
    return Array(similar(storage(tensor), eltype(tensor), size(tensor)) .= tensor)
end

Worker.device_of(::CudaAdapter, tensor::AbstractArray) = is_on_gpu(tensor) ? "gpu" : "cpu"
Worker.synchronize(::CudaAdapter) = ON_GPU[] && CUDA.synchronize()
Worker.discard(::CudaAdapter, tensor) = ON_GPU[] && CUDA.unsafe_free!(tensor)

function Worker.reclaim(::CudaAdapter)
    GC.gc()
    ON_GPU[] && CUDA.reclaim()
end

function Worker.in_modes(::CudaAdapter, probe::Worker.Probe, call)
    if probe.operation in ("sort", "topk") && ON_GPU[] && package_version(CUDA) < v"5.3"
        throw(Worker.Unsupported("CUDA.jl before 5.3 lacks `sortperm` along a dimension."))
    end
    if get(probe.mode, "tf32", false)
        # cuDNN takes TF32 by default, and in the fast mode would go down to float16.
        by_cudnn = probe.operation == "convolution"
        CUDA.math_mode!(by_cudnn ? CUDA.DEFAULT_MATH : CUDA.FAST_MATH; precision=:TensorFloat32)
    end
    return get(probe.mode, "stream", false) ? inputs -> on_side_stream(call, inputs) : call
end

function on_side_stream(call, inputs)
    side = CUDA.CuStream()
    CUDA.synchronize()
    outputs = CUDA.stream!(() -> call(inputs), side)
    CUDA.synchronize(side)
    return outputs
end

function require_release(package::Module, oldest::VersionNumber)
    package_version(package) >= oldest && return
    throw(Worker.Unsupported("The probes need $package $oldest or later."))
end

package_version(package::Module) = VersionNumber(Worker.packages()["$(nameof(package)).jl"])
