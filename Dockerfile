# One image trains and serves: see docs/deployment.md.
ARG BASE_IMAGE=python:3.11-slim-bookworm

FROM ${BASE_IMAGE} AS wheel
COPY pyproject.toml README.md /source/
COPY service /source/service
RUN python3 -m venv /builder && /builder/bin/pip wheel --quiet --no-deps --wheel-dir /wheel /source

FROM ${BASE_IMAGE}
ARG INSTALL="/opt/likewise/bin/pip install --quiet --no-cache-dir --no-deps --no-compile --only-binary :all:"
# A container cannot keep bytecode, and the official base image has none for the standard library.
ARG COMPILE="python3 -m compileall -q -j 0 --invalidation-mode checked-hash -x /tests?/"
COPY requirements.txt requirements-dev.txt /opt/likewise/
RUN python3 -m venv /opt/likewise \
 && $INSTALL --requirement /opt/likewise/requirements.txt \
 && $INSTALL --constraint /opt/likewise/requirements-dev.txt psycopg psycopg-binary \
 && $COMPILE /opt/likewise/lib "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
 && groupadd --gid 10001 likewise \
 && useradd --uid 10001 --gid 10001 --no-create-home --home-dir /tmp likewise \
 && install -d -o 10001 -g 10001 /models

# Empty compiles the kernels for the processor that builds. A name such as x86-64-v3 fits a whole family.
ARG CPU=""
ENV KERNEL_CPU=${CPU}
COPY --from=wheel /wheel /opt/likewise/wheel
COPY deploy/image /opt/likewise/image
RUN $INSTALL /opt/likewise/wheel/*.whl \
 && $COMPILE /opt/likewise/lib/python3*/site-packages/likewise \
 && install /opt/likewise/image/likewise /usr/local/bin/likewise \
 && . /opt/likewise/image/processor.sh \
 && NUMBA_CACHE_DIR=/opt/likewise/kernels /opt/likewise/bin/python /opt/likewise/image/warm.py \
 && chmod -R a+rX /opt/likewise/image /opt/likewise/kernels

ENV LIKEWISE_HOST=0.0.0.0 LIKEWISE_PORT=8000 LIKEWISE_MODEL=/model
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=5m \
  CMD ["python3", "-I", "-S", "/opt/likewise/image/health.py"]
ENTRYPOINT ["/usr/local/bin/likewise"]
CMD ["serve"]
