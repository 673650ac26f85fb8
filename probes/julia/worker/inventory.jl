# The GPU libraries that are mapped into this process, and the packages of the active project.

const LIBRARY_FILE = r"""
    ^lib(cuda|cudart|cublas(?:Lt)?|cudnn(?:_\w+)?|cufft|cupti|curand|cusolver|cusparse|nccl
    |nvJitLink|nvrtc(?:-builtins)?)(?:-[0-9a-f]{8})?\.so((?:\.\d+)*)$"""x

function libraries_in(maps::String)
    paths = (m.match for m in eachmatch(r"/.*\.so.*", maps))
    files = unique(replace(path, " (deleted)" => "") for path in paths)
    return sort!(String[file for file in files if occursin(LIBRARY_FILE, basename(file))])
end

"Asks a library that is loaded already, where asking loads nothing more."
function own_version(name::AbstractString, file::String)
    library = Libdl.dlopen(file, Libdl.RTLD_NOLOAD | Libdl.RTLD_LAZY; throw_error=false)
    entry(symbol) = library === nothing ? nothing : Libdl.dlsym(library, symbol; throw_error=false)
    # libcudnn.so.9 only forwards, and would answer with the version of libcudnn_graph.
    if name == "cudnn_graph" || (name == "cudnn" && !occursin(".so.9", file))
        (ask = entry(:cudnnGetVersion)) === nothing && return ""
        code = Int(ccall(ask, Csize_t, ()))
        major, rest = divrem(code, code >= 90000 ? 10000 : 1000)
        return "$major.$(rest ÷ 100).$(rest % 100)"
    elseif name == "nvrtc"
        (ask = entry(:nvrtcVersion)) === nothing && return ""
        major, minor = Ref{Cint}(), Ref{Cint}()
        ccall(ask, Cint, (Ref{Cint}, Ref{Cint}), major, minor)
        return "$(major[]).$(minor[])"
    end
    return ""
end

"The loaded JLL package whose artifact holds the file."
function artifact_owner(file::String)
    for package in Base.loaded_modules_array()
        folder = isdefined(package, :artifact_dir) ? package.artifact_dir : nothing
        if folder isa String && isdir(folder) && startswith(file, realpath(folder) * "/")
            return string(nameof(package))
        end
    end
    return ""
end

function describe_library(file::String)
    name, suffix = match(LIBRARY_FILE, basename(file)).captures
    version, own = String(lstrip(suffix, '.')), own_version(name, file)
    if !isempty(own) && !startswith("$version.", "$own.")
        version = own
    end
    facts = Dict{String,String}("name" => name, "path" => file, "version" => version)
    if occursin(r"/artifacts/[0-9a-f]{40}/", file)
        push!(facts, "installer" => "Pkg", "package" => artifact_owner(file))
    end
    return facts
end

const DESCRIBED = Dict{String,Dict{String,String}}()

function loaded_libraries()
    files = libraries_in(read_process("self", "maps"))
    return [get!(() -> describe_library(file), DESCRIBED, file) for file in files]
end

"What a file in /proc holds; empty, if its process has ended."
function read_process(process, name::String)
    try
        # `read` would take the first page for the whole file.
        return join(eachline("/proc/$process/$name"; keep=true))
    catch
        return ""
    end
end

"The processes that this one started, and theirs."
function descendants()
    parents = Dict{String,String}()
    for process in filter(name -> all(isdigit, name), readdir("/proc"))
        fields = split(last(split(read_process(process, "stat"), ')')))
        length(fields) > 1 && (parents[process] = fields[2])
    end
    family, generation = String[], [string(getpid())]
    while !isempty(generation)
        generation = [process for (process, parent) in parents if parent in generation]
        append!(family, generation)
    end
    return family
end

"Each package of the active project's manifest that has a version, by its name with .jl."
function packages()
    versions = Dict{String,String}()
    project = Base.active_project()
    (project !== nothing && isfile(project)) || return versions
    file = Base.project_file_manifest_path(project)
    file === nothing && return versions
    manifest = TOML.parsefile(file)
    listed = haskey(manifest, "manifest_format") ? get(manifest, "deps", Dict()) : manifest
    for (name, entries) in listed
        haskey(entries[1], "version") && (versions["$name.jl"] = entries[1]["version"])
    end
    return versions
end
