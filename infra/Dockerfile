# One image for every service in compose.yaml. From the repository's root:
#   docker build --file infra/Dockerfile --tag open-mdm .
FROM python:3.11-slim-bookworm AS build
RUN python -m venv /opt/mdm
WORKDIR /source
COPY . .
RUN /opt/mdm/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim-bookworm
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
