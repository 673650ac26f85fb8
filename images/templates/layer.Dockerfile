
# {{ title }}, unpacked from these locked wheels:
{% for pin in pins %}
#   {{ pin.name }}=={{ pin.version }}
{% endfor %}
COPY {{ name }}/ {{ prefix }}/
