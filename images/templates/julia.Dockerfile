
# The depot that precompiling writes to, whichever user the image has.
RUN mkdir -p {{ prefix }}/compiled && chmod 1777 {{ prefix }}/compiled
