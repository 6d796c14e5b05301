# For x86_64 and aarch64. On aarch64 the RealSense SDK needs Python 3.12 and glibc 2.38 or later,
# although its wheel's tag promises less.
FROM python:3.12-slim-trixie AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY hmm_core hmm_core
COPY capture capture
COPY service service
RUN python -m venv /opt/workface \
    && /opt/workface/bin/pip install --constraint constraints.txt . \
    && /opt/workface/bin/workface weights --to /opt/workface/weights \
    && chmod -R a+rX /opt/workface

FROM python:3.12-slim-trixie
# Debian withdraws a version once it is patched, so a pin would only break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libusb-1.0-0 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-log-init --groups video --home-dir /data workface \
    && install --directory --owner workface --group workface --mode 700 /data
COPY --from=build /opt/workface /opt/workface
# An image that cannot read a camera or a video must fail here, and not on site.
RUN /opt/workface/bin/python -c "import capture.sources.sdk, capture.sources.video, pymediainfo; assert pymediainfo.MediaInfo.can_parse()"
COPY docker/healthcheck.py /opt/workface/healthcheck.py
# Kernels are compiled for the box's own processor at first start, and kept on the volume.
ENV PATH=/opt/workface/bin:$PATH \
    NUMBA_CACHE_DIR=/data/kernels \
    WORKFACE_WEIGHTS=/opt/workface/weights \
    WORKFACE_STORE__DATA_DIR=/data \
    WORKFACE_SERVER__HOST=0.0.0.0 \
    WORKFACE_SERVER__PORT=8000
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=30s --timeout=15s --start-period=180s \
    CMD ["python", "/opt/workface/healthcheck.py"]
ENTRYPOINT ["workface"]
CMD ["serve"]
