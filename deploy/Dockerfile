# From the repository's root: docker build --file deploy/Dockerfile .
FROM python:3.11-slim-trixie AS base
RUN python -m venv /opt/gpuplatform
ENV PATH=/opt/gpuplatform/bin:$PATH

FROM base AS build
WORKDIR /source
COPY . .
RUN pip install --no-cache-dir --no-deps --root=/package .

FROM base
# pg_dump and pg_restore, for `backup` and `restore`.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends postgresql-client-17 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home gpuplatform
COPY requirements.txt /opt/gpuplatform/
RUN pip install --no-cache-dir --no-deps --requirement /opt/gpuplatform/requirements.txt
# Last, so that a change to the source makes only this small layer anew.
COPY --from=build /package/opt/gpuplatform /opt/gpuplatform
ENV PYTHONUNBUFFERED=1
ENV GPUPLATFORM_PRODUCTION=true
ENV GPUPLATFORM_LOG_FORMAT=json
ENV SKYPILOT_DISABLE_USAGE_COLLECTION=1
USER 10001
WORKDIR /home/gpuplatform
EXPOSE 8000
CMD ["gpuplatform", "doctor"]
