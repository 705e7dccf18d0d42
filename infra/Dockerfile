# One image for every service in compose.yaml. From the repository's root:
#   docker build --file infra/Dockerfile --tag open-mdm .
# BASE may be any Debian-like image that has Python 3.11 or later, with venv.
ARG BASE=docker.io/library/python:3.11-slim-bookworm

FROM $BASE AS build
RUN python3 -m venv /opt/mdm
WORKDIR /source
COPY . .
RUN /opt/mdm/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM $BASE
COPY --from=build /opt/mdm /opt/mdm
RUN useradd --uid 1000 --no-create-home mdm && install --directory --owner mdm --mode 700 /hub
ENV PATH=/opt/mdm/bin:$PATH \
    HOME=/tmp \
    MDM_HUB=/hub \
    DO_NOT_TRACK=1 \
    GX_ANALYTICS_ENABLED=false \
    PREFECT_SERVER_ANALYTICS_ENABLED=false
USER 1000
WORKDIR /hub
CMD ["mdm", "--help"]
