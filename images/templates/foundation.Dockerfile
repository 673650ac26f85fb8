FROM {{ base }}
LABEL {{ label }}="true"
{% if user %}
USER root
{% endif %}
{% if system_packages %}

RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    {{ system_packages | join(" ") }} \
 && rm -rf /var/lib/apt/lists/*
{% endif %}
{% if copies_python %}

# The base image lacks this Python, so uv supplied it.
COPY python/ /opt/python/
{% endif %}

RUN {{ [python, "-m", "venv", "--without-pip", prefix] | tojson }}
ENV VIRTUAL_ENV={{ prefix }} PATH={{ prefix }}/bin:$PATH
{% if user %}
USER {{ user }}
{% endif %}
