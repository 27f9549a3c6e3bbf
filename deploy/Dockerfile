# From the root of a clone: docker build -f deploy/Dockerfile .
FROM python:3.11-slim
COPY pyproject.toml README.md requirements.txt /src/
COPY apps /src/apps
COPY qapu_project /src/qapu_project
COPY qapu_stress /src/qapu_stress
RUN pip install --no-cache-dir --constraint /src/requirements.txt /src && rm -r /src \
    && useradd --system qapu && install -d -o qapu -m 700 /data
USER qapu
ENV QAPU_HOME=/data QAPU_BIND=0.0.0.0:8000 QAPU_DEVICE_BIND=0.0.0.0:8080 QAPU_FTP_BIND=0.0.0.0:2121
VOLUME /data
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
CMD ["qapu", "up"]
