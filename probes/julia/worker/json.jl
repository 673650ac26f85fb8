# The standard library has no JSON.

const JSON_TOKEN = r"\"(?:[^\"\\]++|\\.)*+\"|[^\s\"{}\[\],:]++|\S"
const JSON_WORDS = Dict{String,Any}("true" => true, "false" => false, "null" => nothing)
const JSON_ESCAPES = Dict('b' => '\b', 'f' => '\f', 'n' => '\n', 'r' => '\r', 't' => '\t')

"Reads what the orchestrator wrote, which is known to be well formed."
read_json(text::String) = take_value!([String(m.match) for m in eachmatch(JSON_TOKEN, text)])

function take_value!(tokens::Vector{String})
    token = popfirst!(tokens)
    token == "[" && return take_items!(tokens, "]")
    if token == "{"
        items = take_items!(tokens, "}")
        return Dict{String,Any}(items[i] => items[i+1] for i in 1:2:length(items))
    end
    startswith(token, '"') && return unescaped(chop(token; head=1, tail=1))
    haskey(JSON_WORDS, token) && return JSON_WORDS[token]
    return something(tryparse(Int, token), parse(Float64, token))
end

function take_items!(tokens::Vector{String}, closing::String)
    items = Any[]
    while tokens[1] != closing
        tokens[1] in (",", ":") ? popfirst!(tokens) : push!(items, take_value!(tokens))
    end
    popfirst!(tokens)
    return items
end

function unescaped(text::AbstractString)
    function meaning(escape)
        escape[2] == 'u' || return string(get(JSON_ESCAPES, escape[2], escape[2]))
        # Taken in runs, because a character can be a pair of UTF-16 units.
        units = [parse(UInt16, unit; base=16) for unit in split(escape, "\\u"; keepempty=false)]
        return transcode(String, units)
    end
    return replace(text, r"(?:\\u[0-9a-fA-F]{4})+|\\." => meaning)
end

write_json(io::IO, value::Union{Bool,Integer,Float64}) = print(io, value)
write_json(io::IO, ::Nothing) = print(io, "null")
write_json(io::IO, name::Symbol) = write_json(io, String(name))

function write_json(io::IO, text::AbstractString)
    # For bytes that are not UTF-8 the orchestrator would drop the whole event.
    valid = isvalid(text) ? text : map(character -> isvalid(character) ? character : '\ufffd', text)
    escape(special) = "\\u" * string(codeunit(special, 1); base=16, pad=4)
    print(io, '"', replace(valid, r"[\x00-\x1f\"\\]" => escape), '"')
end

function write_json(io::IO, (name, value)::Pair)
    write_json(io, name)
    print(io, ':')
    write_json(io, value)
end

function write_json(io::IO, items::Union{AbstractVector,AbstractDict})
    opening, closing = items isa AbstractDict ? "{}" : "[]"
    print(io, opening)
    for (place, item) in enumerate(items)
        place > 1 && print(io, ',')
        write_json(io, item)
    end
    print(io, closing)
end
