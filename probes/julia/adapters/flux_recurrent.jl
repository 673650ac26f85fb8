# Flux's recurrent cells. They have one bias where the suite has two, and call no cuDNN.

"One step of a cell, from its state to the next. Each release has its own convention."
function advance(Cell, fields, x, state)
    RELEASE < v"0.15" && return Cell(fields..., state)(state, x)[1]
    result = Cell(fields...)(x, state)
    return RELEASE < v"0.16" ? result : result[2]
end

"""
A GRU's reset gate multiplies the recurrent bias, which Flux's cell lacks. So the state gets one
more unit, held at 1, and that bias is the unit's weight.
"""
function gru_step(ops, Wi, Wh, b_ih, b_hh)
    units = size(Wh, 2)
    function widened(weights)
        gates = reshape(weights, units, :)
        return reshape(vcat(gates, filled(ops, gates, 0, 1, size(gates, 2))), 3 * (units + 1), :)
    end
    fields = (widened(Wi), widened(hcat(Wh, b_hh)), vec(widened(b_ih)))
    return function (x, h, _)
        state = vcat(h, filled(ops, h, 1, 1, size(h, 2)))
        return advance(Flux.GRUCell, fields, x, state)[1:units, :], nothing
    end
end

function Worker.recurrent(
    ops::FluxAdapter; x, h0, w_ih, w_hh, b_ih, b_hh, cell, lengths, c0=nothing
)
    Wi, Wh = permutedims(w_ih), permutedims(w_hh)
    step = if cell == "gru"
        gru_step(ops, Wi, Wh, b_ih, b_hh)
    elseif cell == "lstm"
        (x, h, c) -> advance(Flux.LSTMCell, (Wi, Wh, b_ih .+ b_hh), x, (h, c))
    else
        (x, h, _) -> (advance(Flux.RNNCell, (tanh, Wi, Wh, b_ih .+ b_hh), x, h), nothing)
    end
    return Worker.unrolled(step, ops, x, h0, c0, lengths)
end
