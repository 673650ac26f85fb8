
ENV CONDA_PREFIX={{ prefix }} PATH={{ prefix }}/bin:$PATH
