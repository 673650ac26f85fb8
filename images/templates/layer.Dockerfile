
# {{ title }}:
{% for pin in pins %}
#   {{ pin.name }}=={{ pin.version }}
{% endfor %}
COPY {{ name }}/ {{ prefix }}/
