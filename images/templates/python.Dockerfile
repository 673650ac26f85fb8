{% if copies_python %}

# The base image lacks this Python, so uv supplied it.
COPY python/ /opt/python/
{% endif %}

RUN {{ [python, "-m", "venv", "--without-pip", prefix] | tojson }}
ENV VIRTUAL_ENV={{ prefix }} PATH={{ prefix }}/bin:$PATH
