# The operations. Each takes its inputs and params as keywords, and returns `y` or named outputs.

# Each framework has its own of these.
function convolution end
function pooling end
function upsample end
function batchnorm end
function layernorm end
function groupnorm end
function recurrent end
function attention end
function softmax end
function loss end
function gather end
function scatter end
function batched_product end
function activation end

"The Julia dimension of a NumPy axis."
dimension(x, axis::Int) = axis < 0 ? -axis : ndims(x) - axis

transfer(::Adapter; x) = copy(x)
arithmetic(::Adapter; x, z) = x .* z .+ x
scan(::Adapter; x, axis) = cumsum(x; dims=dimension(x, axis))

# Broadcasting a function of one's own is how Julia compiles a GPU kernel.
formula(x, z) = x * z + sin(x)
kernel(::Adapter; x, z) = formula.(x, z)

function elementwise(ops::Adapter; x, func)
    plain = constant(() -> isdefined(Base, Symbol(func)), ops)
    return plain ? constant(() -> getfield(Base, Symbol(func)), ops).(x) : activation(ops, func, x)
end

function reduction(ops::Adapter; x, func, axis)
    func == "argmax" && return position_of_largest(x, axis)
    dims = axis === nothing ? Colon() : dimension(x, axis)
    y = if func == "var"
        Statistics.var(x; dims=dims, corrected=false)
    else
        (func == "sum" ? sum : func == "max" ? maximum : Statistics.mean)(x; dims=dims)
    end
    return axis === nothing ? y : reshape(y, constant(() -> size_without(x, dims), ops))
end

size_without(x, dim::Int) = (size(x)[1:dim-1]..., size(x)[dim+1:end]...)

position_of_largest(x, ::Nothing) = argmax(vec(x)) - 1

function position_of_largest(x, axis::Int)
    dim = dimension(x, axis)
    return reshape(getindex.(argmax(x; dims=dim), dim) .- 1, size_without(x, dim))
end

function random(::Adapter; like, distribution, count)
    return (distribution == "uniform" ? Random.rand! : Random.randn!)(similar(like, count))
end

"With the axes reversed, NumPy's `a @ b` is `b * a`."
function matmul(ops::Adapter; a, b, transposed="")
    ndims(b) == 3 && return batched_product(ops, b, a)
    ndims(a) == 3 && return reshape(b * reshape(a, size(a, 1), :), :, size(a, 2), size(a, 3))
    return (transposed in ("b", "ab") ? b' : b) * (transposed in ("a", "ab") ? a' : a)
end

function concatenate_and_roll(::Adapter; x, z, shift)
    joined = vcat(x, z .* z)
    rows = size(joined, 1)
    return vcat(joined[rows-shift+1:rows, :], joined[1:rows-shift, :]) .+ joined
end

function upsample_block(ops::Adapter; x, w, gamma, beta)
    return batchnorm(ops; x=convolution(ops; x=upsample(ops, x), w, padding=1), gamma, beta)
end

"An array of `value` on the device of `like`, outside any gradient."
filled(ops::Adapter, like, value, dims...) = constant(() -> fill!(similar(like, dims), value), ops)

"Gives each query head a copy of its group's head. `x` is (feature, position, head, batch)."
function spread_heads(ops::Adapter, x, heads::Int)
    features, positions, own, batch = size(x)
    own == heads && return x
    copies = reshape(x, :, 1, own * batch) .* filled(ops, x, 1, 1, heads ÷ own)
    return reshape(copies, features, positions, heads, batch)
end

"Which keys each query sees, as (key, query, 1, batch); `nothing` if all."
function visible_keys(ops::Adapter, mask, causal::Bool, keys::Int, queries::Int)
    causal || return mask
    return constant(ops) do
        earlier = upload(ops, [key <= query for key in 1:keys, query in 1:queries])
        mask === nothing ? earlier : mask .& earlier
    end
end

"""
Runs `step(x_t, h, c) -> (h, c)` along the time axis. Past its length a sequence keeps its state
and outputs 0. `c` is `nothing` for a cell that has none.
"""
function unrolled(step, ops::Adapter, x, h, c, lengths)
    y = nothing
    for time in 1:size(x, 3)
        new_h, new_c = step(x[:, :, time], h, c)
        if lengths === nothing
            output, h, c = new_h, new_h, new_c
        else
            live = constant(() -> upload(ops, eltype(x)[time <= n for _ in 1:1, n in lengths]), ops)
            output = new_h .* live
            h = output .+ h .* (1 .- live)
            c = c === nothing ? c : new_c .* live .+ c .* (1 .- live)
        end
        y = y === nothing ? output : hcat(y, output)
    end
    return with_states(reshape(y, size(h, 1), size(h, 2), :), h, c)
end

with_states(y, h, c) = c === nothing ? (; y, h) : (; y, h, c)

function lenet(ops::Adapter; x, labels, steps, rate, w1, b1, w2, b2, w3, w4)
    squash(h) = elementwise(ops; x=h, func="tanh")
    shrink(h) = pooling(ops; x=squash(h), kind="average", window=2, stride=2)
    function objective(own)
        h = shrink(convolution(ops; x, w=own.w1, b=own.b1, padding=3))
        h = shrink(convolution(ops; x=h, w=own.w2, b=own.b2))
        h = own.w4 * squash(own.w3 * reshape(h, :, size(x, 4)))
        return (; y=loss(ops; x=h, target=labels, func="cross_entropy"))
    end

    weights, y = (; w1, b1, w2, b2, w3, w4), nothing
    totals = map(zero, weights)
    for _ in 1:steps
        current = map((weight, total) -> weight .- total .* eltype(x)(rate), weights, totals)
        outputs, gradients = differentiate(ops, objective, current, one(eltype(x)))
        y, totals = outputs.y, map((total, gradient) -> total .+ gradient, totals, gradients)
    end
    return (; y, named_as_gradients(totals)...)
end

named_as_gradients(tensors::NamedTuple) = (Symbol(:d, name) => t for (name, t) in pairs(tensors))

function wide_network(ops::Adapter; x, target, u1, v1, k1, u2, v2, k2, u3, v3, k3)
    h = convolution(ops; x, w=u1 .* v1 .* k1, padding=1)
    h = convolution(ops; x=h, w=u2 .* v2 .* k2, padding=1)
    h = convolution(ops; x=h, w=u3 .* v3 .* k3, padding=1)
    return (y=loss(ops; x=h, target, func="l1"), line=h[:, size(h, 2), size(h, 3), :, size(h, 5)])
end

function huge(ops::Adapter; a, b, w, kernel, rows)
    height, width = length(a), length(b)
    if startswith(kernel, "sum") || kernel == "argmax"
        axis = get(Dict("sum-down" => 0, "sum-across" => 1), kernel, nothing)
        return reduction(ops; x=a .* b, func=first(split(kernel, '-')), axis)
    end
    y = Dict(
        "fill" => () -> fill!(similar(a, width, height), 3),
        "range" => () -> similar(a, Int64, width * height) .= 0:width*height-1,
        "copy" => () -> copy(a .* b),
        "transpose" => () -> permutedims(a .* b),
        "scan-down" => () -> scan(ops; x=a .* b, axis=0),
        "scan-across" => () -> scan(ops; x=a .* b, axis=1),
        "scan-flat" => () -> scan(ops; x=vec(a .* b), axis=0),
        "softmax" => () -> softmax(ops; x=a .* b),
        "convolution" => () -> convolution(ops; x=reshape(a .* b, width, 1, height), w, padding=1),
    )[kernel]()
    ndims(y) == 2 || (y = reshape(y, width, height))
    picked = (Symbol(:row, row) => y[:, row+1] for row in rows)
    return (; picked..., sums=reduction(ops; x=y, func="sum", axis=1))
end

"The largest `count` of each column, or all of it in rising order, with their places."
function sorted(ops::Adapter, x, count; rev::Bool)
    VERSION < v"1.9" && throw(Unsupported("Julia before 1.9 lacks `sortperm` along a dimension."))
    order = constant(() -> sortperm(x; dims=1, rev)[1:count, :], ops)
    return (y=x[order], order=constant(() -> (order .- 1) .% size(x, 1), ops))
end

sort_columns(ops::Adapter; x) = sorted(ops, x, size(x, 1); rev=false)
topk(ops::Adapter; x, k) = sorted(ops, x, k; rev=true)

"`sort` is the one operation whose name Base has taken."
operation_named(name::String) = name == "sort" ? sort_columns : getfield(@__MODULE__, Symbol(name))
