# docker build -f docker/Dockerfile --target cpu  -t oculax .
# docker build -f docker/Dockerfile --target serving -t oculax:serving .
# docker build -f docker/Dockerfile --target cuda -t oculax:cuda .

# Any Debian or Ubuntu with a conda client. The program is linked against the sysroot that
# environment.yml pins, not this image's glibc.
ARG BUILD_IMAGE=docker.io/condaforge/miniforge3:24.11.3-0
# Any Debian or Ubuntu whose glibc is at least that sysroot's.
ARG RUN_IMAGE=docker.io/library/debian:12.9-slim

FROM $BUILD_IMAGE AS source
RUN apt-get update && apt-get install -y --no-install-recommends make && rm -rf /var/lib/apt/lists/*
WORKDIR /src
COPY . .

FROM source AS build-cpu
RUN make install PREFIX=/opt/oculax

FROM source AS build-serving
RUN make install PREFIX=/opt/oculax SERVING=1

FROM source AS build-cuda
RUN make install PREFIX=/opt/oculax CUDA=1

FROM $RUN_IMAGE AS runtime
# Training fetches its initial weights over HTTPS. Serving fetches nothing.
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --home-dir /var/lib/oculax --create-home oculax
COPY docker/healthcheck.sh /usr/local/bin/oculax-healthcheck
ENV PATH=/opt/oculax/bin:$PATH OCULAX_METRICS=127.0.0.1:9464 OCULAX_LOG_FORMAT=json
USER 10001
WORKDIR /var/lib/oculax
EXPOSE 50051 8080 9464 11112
HEALTHCHECK --start-period=60s --interval=15s --timeout=5s CMD ["oculax-healthcheck"]
ENTRYPOINT ["oculax"]
CMD ["serve"]

# The folder holds CUDA's libraries; the NVIDIA container toolkit brings the driver.
FROM runtime AS cuda
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility,video
COPY --from=build-cuda /opt/oculax /opt/oculax

FROM runtime AS serving
COPY --from=build-serving /opt/oculax /opt/oculax

FROM runtime AS cpu
COPY --from=build-cpu /opt/oculax /opt/oculax
