"Knet 1.4.10, on CUDA.jl's arrays, with AutoGrad's gradients."
module KnetProbes

import Knet
import ..Worker
using Knet: AutoGrad, CUDA
using ..Worker: dimension

include("cuda.jl")

struct KnetAdapter <: CudaAdapter end

const CROSS_CORRELATION = 1
const MAX_POOL, MEAN_POOL_WITH_PADDING = 0, 1

Worker.version(::KnetAdapter) = string(package_version(Knet))
Worker.check_release(::KnetAdapter) = require_release(Knet, v"1.4.10")

function Worker.differentiate(::KnetAdapter, call, varied::NamedTuple, dy)
    leaves, outputs = map(AutoGrad.Param, varied), nothing
    tape = AutoGrad.differentiate() do
        tracked = call(leaves)
        outputs = map(AutoGrad.value, tracked)
        dy isa Number ? tracked.y * dy : sum(tracked.y .* dy)
    end
    return outputs, map(leaf -> AutoGrad.full(AutoGrad.grad(tape, leaf)), leaves)
end

function Worker.activation(::KnetAdapter, func, x)
    return func == "gelu" ? Knet.Ops21.gelu(x) : func == "relu" ? Knet.relu.(x) : Knet.sigm.(x)
end

Worker.batched_product(::KnetAdapter, a, b) = Knet.bmm(a, b)
Worker.upsample(::KnetAdapter, x) = Knet.unpool(x)
Worker.gather(::KnetAdapter; x, index) = x[:, Array(index).+1]

# Knet's kernels have two or three spatial axes, so a sequence is an image one pixel high.
as_image(x) = reshape(x, size(x, 1), 1, size(x, 2), size(x, 3))
as_sequence(x) = reshape(x, size(x, 1), size(x, 3), size(x, 4))

function Worker.convolution(
    ops::KnetAdapter; x, w, b=nothing, stride=1, padding=0, dilation=1, groups=1, transposed=false
)
    if ndims(x) == 3
        settings = (stride=(stride, 1), padding=(padding, 0), dilation=(dilation, 1))
        images = (x=as_image(x), w=as_image(w))
        return as_sequence(Worker.convolution(ops; images..., b, groups, transposed, settings...))
    end
    convolve = transposed ? Knet.deconv4 : Knet.conv4
    y = convolve(w, x; stride, padding, dilation, group=groups, mode=CROSS_CORRELATION)
    return b === nothing ? y : y .+ reshape(b, channel_shape(y))
end

channel_shape(x) = ntuple(dim -> dim == ndims(x) - 1 ? size(x, dim) : 1, ndims(x))

function Worker.pooling(ops::KnetAdapter; x, kind, window, stride, padding=0)
    if ndims(x) == 3
        settings = (window=(window, 1), stride=(stride, 1), padding=(padding, 0))
        return as_sequence(Worker.pooling(ops; x=as_image(x), kind, settings...))
    end
    mode = kind == "max" ? MAX_POOL : MEAN_POOL_WITH_PADDING
    return Knet.pool(x; window, stride, padding, mode)
end

function Worker.batchnorm(ops::KnetAdapter; x, gamma, beta, mean=nothing, variance=nothing)
    if ndims(x) == 3
        return as_sequence(Worker.batchnorm(ops; x=as_image(x), gamma, beta, mean, variance))
    end
    training = mean === nothing
    shaped(statistic) = reshape(statistic, channel_shape(x))
    moments = training ? nothing : Knet.bnmoments(; mean=shaped(mean), var=shaped(variance))
    return Knet.batchnorm(x, moments, vcat(gamma, beta); training)
end

function Worker.softmax(::KnetAdapter; x, axis=-1, log=false)
    return (log ? Knet.logsoftmax : Knet.softmax)(x; dims=dimension(x, axis))
end

function Worker.loss(::KnetAdapter; x, target, func)
    func == "cross_entropy" && return Knet.nll(x, Array(target) .+ 1)
    # Knet's own `bce` takes whole labels only.
    terms = if func == "binary_cross_entropy"
        Knet.relu.(x) .- x .* target .+ log.(1 .+ exp.(-abs.(x)))
    else
        (func == "mse" ? abs2 : abs).(x .- target)
    end
    return sum(terms) / length(terms)
end

function Worker.attention(ops::KnetAdapter; q, k, v, causal, mask=nothing)
    T, heads = eltype(q), size(q, 3)
    logits = Knet.bmm(Worker.spread_heads(ops, k, heads), q; transA=true) ./ sqrt(T(size(q, 1)))
    visible = Worker.visible_keys(ops, mask, causal, size(k, 2), size(q, 2))
    visible === nothing || (logits = logits .+ ifelse.(visible, zero(T), T(-Inf)))
    return Knet.bmm(Worker.spread_heads(ops, v, heads), Knet.softmax(logits; dims=1))
end

function Worker.recurrent(
    ops::KnetAdapter; x, h0, w_ih, w_hh, b_ih, b_hh, cell, lengths, c0=nothing
)
    kind = cell == "rnn" ? :tanh : Symbol(cell)
    layer = Knet.RNN(size(x, 1), size(h0, 1); rnnType=kind, atype=Array{eltype(x)})
    # One flat array in cuDNN's order, which is the suite's.
    layer.w = reshape(vcat(vec(w_ih), vec(w_hh), b_ih, b_hh), 1, 1, :)
    stacked(state) = state === nothing ? state : reshape(state, size(state, 1), size(state, 2), 1)
    flat(state) = state === nothing ? state : reshape(state, size(h0))
    function run(sequence, h, c)
        layer.h, layer.c = stacked(h), stacked(c)
        return layer(sequence), flat(layer.h), flat(layer.c)
    end
    lengths === nothing && return Worker.with_states(run(x, h0, c0)...)
    return Worker.unrolled((x_t, h, c) -> run(stacked(x_t), h, c)[2:3], ops, x, h0, c0, lengths)
end

end

KnetProbes.KnetAdapter()
