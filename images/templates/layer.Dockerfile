
# {{ layer.title }}, unpacked from these locked wheels:
{% for pin in layer.pins %}
#   {{ pin.name }}=={{ pin.version }}
{% endfor %}
COPY {{ layer.name }}/ {{ prefix }}/
