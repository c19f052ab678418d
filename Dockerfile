# Not yet run: no container engine was at hand where this was written.
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends openjdk-17-jre-headless procps \
    && rm -rf /var/lib/apt/lists/*
COPY requirements.txt /src/
RUN pip install --no-cache-dir --no-deps --requirement /src/requirements.txt
COPY . /src
RUN pip install --no-cache-dir --no-deps /src

ENV LAKEWARD_DATA_DIR=/data LAKEWARD_JARS_DIR=/opt/lakeward/jars
# In the image, so that a container starts without reaching Maven.
RUN lakeward jars && chmod -R a+rX /opt/lakeward \
    && useradd --create-home lakeward && install --directory --owner lakeward /data
USER lakeward
VOLUME /data
EXPOSE 8181
ENTRYPOINT ["lakeward"]
CMD ["serve", "--host", "0.0.0.0"]
