
# {{ title }}: the sources and artifacts of these locked packages.
{% for pin in pins %}
#   {{ pin.name }} {{ pin.version }}
{% endfor %}
COPY {{ name }}/ {{ depot }}/
