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
{{ language -}}
{% if user %}
USER {{ user }}
{% endif %}
