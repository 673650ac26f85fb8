"The CUDA driver's own word, whatever the framework says."
module Driver

import Libdl

const SMALLEST_BALLAST = 32 << 20
const PRIMARY_CONTEXT = Ref(C_NULL)

entry(name::Symbol) = Libdl.dlsym(Libdl.dlopen("libcuda.so.1"), name)

function check(name::Symbol, code::Cint)
    code == 0 && return
    text = Ref{Cstring}(C_NULL)
    ccall(entry(:cuGetErrorName), Cint, (Cint, Ref{Cstring}), code, text)
    known = text[] == C_NULL ? "an unknown error" : unsafe_string(text[])
    error("$name failed: $known (error $code)")
end

"`@driver cuInit(0::Cuint)` calls the driver, and throws if it fails."
macro driver(call)
    name, arguments = QuoteNode(call.args[1]), call.args[2:end]
    values, types = [a.args[1] for a in arguments], [a.args[2] for a in arguments]
    return esc(:(check($name, ccall(entry($name), Cint, ($(types...),), $(values...)))))
end

"Why the driver does not start, as a line; empty if it does."
function complaint()
    try
        @driver cuInit(0::Cuint)
        return ""
    catch exception
        return sprint(showerror, exception) * "\n"
    end
end

function describe()
    @driver cuInit(0::Cuint)
    bytes, version = zeros(UInt8, 16), Ref{Cint}()
    @driver cuDeviceGetUuid(bytes::Ptr{UInt8}, 0::Cint)
    @driver cuDriverGetVersion(version::Ref{Cint})
    uuid = Base.UUID(parse(UInt128, bytes2hex(bytes); base=16))
    return ["gpu" => "GPU-$uuid", "driver_cuda" => "$(version[] ÷ 1000).$(version[] % 1000 ÷ 10)"]
end

"Makes current the context that CUDA.jl uses too."
function use_first_gpu()
    if PRIMARY_CONTEXT[] == C_NULL
        @driver cuInit(0::Cuint)
        @driver cuDevicePrimaryCtxRetain(PRIMARY_CONTEXT::Ref{Ptr{Cvoid}}, 0::Cint)
    end
    @driver cuCtxSetCurrent(PRIMARY_CONTEXT[]::Ptr{Cvoid})
end

function free_memory()
    use_first_gpu()
    free, total = Ref{Csize_t}(), Ref{Csize_t}()
    @driver cuMemGetInfo_v2(free::Ref{Csize_t}, total::Ref{Csize_t})
    return Int(free[])
end

function with_all_memory_taken_but(work, headroom::Int)
    blocks = UInt64[]
    try
        while (spare = free_memory() - headroom) > SMALLEST_BALLAST
            block = Ref{UInt64}()
            @driver cuMemAlloc_v2(block::Ref{UInt64}, min(spare, 4 << 30)::Csize_t)
            push!(blocks, block[])
        end
        return work()
    finally
        foreach(block -> ccall(entry(:cuMemFree_v2), Cint, (UInt64,), block), blocks)
    end
end

end
