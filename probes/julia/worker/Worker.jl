"The worker for Julia 1.6 and later. It needs the standard library alone, and judges nothing."
module Worker

# Compiling costs a probe far more than running it. GPU kernels are not affected.
Base.Experimental.@optlevel 0

import Base64
import Libdl
import Random
import Statistics
import TOML

include("json.jl")
include("events.jl")
include("driver.jl")
include("inventory.jl")
include("tasks.jl")
include("adapter.jl")
include("operations.jl")
include("execute.jl")
include("main.jl")
include("command.jl")

end
