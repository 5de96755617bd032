# The Wyoming proxy. From the project's folder: docker build -f firmware_host/Dockerfile -t edgesv .
FROM python:3.14-slim

RUN --mount=type=bind,target=/source \
    PIP_CONSTRAINT=/source/firmware_host/addon/constraints.txt pip install --no-cache-dir '/source[wyoming,confirm,formats]'
RUN useradd --uid 10301 --home-dir /data edgesv && install -d -o edgesv -m 700 /data

USER edgesv
ENV EDGESV_STORE=/data/voices HF_HOME=/data/cache
VOLUME /data
EXPOSE 10301 10380
ENTRYPOINT ["edgesv", "wyoming", "--uri", "tcp://0.0.0.0:10301", "--page", "0.0.0.0:10380", "--confirm", "campplus"]
