"Flux, from 0.13: its layers, NNlib's kernels and Zygote's gradients."
module FluxProbes

import Flux
import ..Worker
using Flux: NNlib, Zygote
using ..Worker: Unsupported, constant, dimension, filled

# From 0.14 the GPU code is in extensions, which load once these two have. Without cuDNN, dense
# layers work and convolutions do not, which is for the probes to show.
in_project(name) = Base.find_package(name) === nothing ? nothing : Base.require(Main, Symbol(name))
const CUDA = isdefined(Flux, :CUDA) ? Flux.CUDA : in_project("CUDA")
const LACKS_CUDNN = !isdefined(Flux, :CUDA) && in_project("cuDNN") === nothing

include("cuda.jl")

struct FluxAdapter <: CudaAdapter end

const RELEASE = package_version(Flux)
const EPSILON = 1e-5

Worker.version(::FluxAdapter) = string(RELEASE)
Worker.check_release(::FluxAdapter) = require_release(Flux, v"0.13")
Worker.constant(make, ::FluxAdapter) = Zygote.ChainRulesCore.ignore_derivatives(make)

function Worker.in_modes(ops::FluxAdapter, probe::Worker.Probe, call)
    if ON_GPU[] && LACKS_CUDNN && probe.operation in ("convolution", "pooling")
        println(stderr, "The project lacks cuDNN.jl.")  # NNlib's own error does not say so.
    end
    return invoke(Worker.in_modes, Tuple{CudaAdapter,Worker.Probe,Any}, ops, probe, call)
end

function Worker.element_type(::FluxAdapter, dtype::String)
    dtype == "bfloat16" || return Worker.STORED_TYPES[dtype]
    RELEASE >= v"0.16.11" || throw(Unsupported("Flux before 0.16.11 lacks bfloat16."))
    return Flux.BFloat16
end

function Worker.differentiate(::FluxAdapter, call, varied::NamedTuple, dy)
    outputs, pullback = Zygote.pullback(call, varied)
    gradients = only(pullback(merge(map(_ -> nothing, outputs), (; y=dy))))
    return outputs, map(Zygote.ChainRulesCore.unthunk, gradients)
end

function from_nnlib(ops, name::Symbol, lack::String)
    return constant(ops) do
        isdefined(NNlib, name) || throw(Unsupported("This NNlib lacks $lack."))
        getfield(NNlib, name)
    end
end

function Worker.activation(ops::FluxAdapter, func, x)
    func == "gelu" && return from_nnlib(ops, :gelu_erf, "the exact GELU").(x)
    return func == "relu" ? NNlib.relu.(x) : NNlib.sigmoid.(x)
end

Worker.batched_product(::FluxAdapter, a, b) = NNlib.batched_mul(a, b)
Worker.upsample(::FluxAdapter, x) = NNlib.upsample_nearest(x, (2, 2))
Worker.gather(::FluxAdapter; x, index) = NNlib.gather(x, index .+ 1)

function Worker.scatter(::FluxAdapter; x, index, rows)
    return NNlib.scatter(+, x, index .+ 1; dstsize=(size(x, 1), rows))
end

"Flux's layers flip their kernels, and the suite's convolution does not."
flipped(w, dim=ndims(w) - 2) = dim == 0 ? w : flipped(reverse(w; dims=dim), dim - 1)

function Worker.convolution(
    ::FluxAdapter; x, w, b=false, stride=1, padding=0, dilation=1, groups=1, transposed=false
)
    layer = transposed ? Flux.ConvTranspose : Flux.Conv
    return layer(flipped(w), b; stride, pad=padding, dilation, groups)(x)
end

function Worker.pooling(ops::FluxAdapter; x, kind, window, stride, padding=0)
    layer = constant(ops) do
        sides = ntuple(_ -> window, ndims(x) - 2)
        (kind == "max" ? Flux.MaxPool : Flux.MeanPool)(sides; stride, pad=padding)
    end
    return layer(x)
end

function Worker.batchnorm(ops::FluxAdapter; x, gamma, beta, mean=nothing, variance=nothing)
    T, channels, training = eltype(x), length(gamma), mean === nothing
    μ = training ? filled(ops, gamma, 0, channels) : mean
    σ² = training ? filled(ops, gamma, 1, channels) : variance
    settings = (T(EPSILON), T(0.1), true, true, training, channels)
    return Flux.BatchNorm(identity, beta, gamma, μ, σ², settings...)(x)
end

function Worker.groupnorm(::FluxAdapter; x, gamma, beta, groups)
    return Flux.GroupNorm(length(gamma), groups; initβ=_ -> beta, initγ=_ -> gamma)(x)
end

# Before 0.16.11, Flux adds epsilon to the deviation, or its square to the variance. At the probes'
# variance of 1, either is 5e-6 from the reference.
function Worker.layernorm(::FluxAdapter; x, gamma, beta)
    scale = Flux.Scale(gamma, beta)
    return Flux.LayerNorm(identity, scale, eltype(x)(EPSILON), size(gamma), true)(x)
end

function Worker.softmax(::FluxAdapter; x, axis=-1, log=false)
    return (log ? NNlib.logsoftmax : NNlib.softmax)(x; dims=dimension(x, axis))
end

function Worker.loss(ops::FluxAdapter; x, target, func)
    if func == "cross_entropy"
        chosen = constant(() -> (0:size(x, 1)-1) .== reshape(target, 1, :), ops)
        return Flux.logitcrossentropy(x, chosen)
    end
    measure = func == "mse" ? Flux.mse : func == "l1" ? Flux.mae : Flux.logitbinarycrossentropy
    return measure(x, constant(() -> similar(x) .= target, ops))
end

function Worker.attention(ops::FluxAdapter; q, k, v, causal, mask=nothing)
    attend = from_nnlib(ops, :dot_product_attention, "attention")
    features, queries, heads, batch = size(q)
    # NNlib takes the heads side by side in the features.
    by_position(x) = permutedims(Worker.spread_heads(ops, x, heads), (1, 3, 2, 4))
    join(x) = reshape(by_position(x), :, size(x, 2), batch)
    visible = Worker.visible_keys(ops, mask, causal, size(k, 2), queries)
    y = attend(join(q), join(k), join(v); mask=visible, nheads=heads)[1]
    return permutedims(reshape(y, features, heads, queries, batch), (1, 3, 2, 4))
end

include("flux_recurrent.jl")

end

FluxProbes.FluxAdapter()
