# From the repository's root: docker build -f deploy/Dockerfile -t handraise:0.3.0 .
FROM python:3.12-slim AS build
WORKDIR /src
COPY pyproject.toml README.md ./
COPY handraise handraise
RUN python3 -m venv /opt/handraise && /opt/handraise/bin/pip install --no-cache-dir ".[s3]"

FROM python:3.12-slim
# redis-server is for a config with no `redis:`; the distribution decides its version.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends redis-server \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/handraise --shell /usr/sbin/nologin handraise \
    && install -d -o handraise -g handraise -m 700 /var/lib/handraise
COPY --from=build /opt/handraise /opt/handraise
ENV PATH=/opt/handraise/bin:$PATH
ENV HANDRAISE_CONFIG=/etc/handraise/handraise.yaml
USER 10001:10001
WORKDIR /var/lib/handraise
VOLUME /var/lib/handraise
EXPOSE 8420
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python3", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8420); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["handraise"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8420"]
