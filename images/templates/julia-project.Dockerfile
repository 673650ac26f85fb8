
# The project's preferences pin the CUDA runtime, so it precompiles with no GPU.
COPY project/ {{ prefix }}/project/
{% for name, value in variables.items() %}
ENV {{ name }}={{ value | tojson | replace("$", "\\$") }}
{% endfor %}
# The image may run on another kind of processor than the one that built it.
ENV JULIA_CPU_TARGET=generic
RUN {{ precompile | tojson }}
