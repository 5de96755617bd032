# The Wyoming proxy: docker build -t edgesv .
# Home Assistant's Supervisor passes BUILD_ARCH, and so gets the stage of its app.
ARG BUILD_ARCH
ARG STAGE=${BUILD_ARCH:+app}

FROM python:3.14-slim AS installed
RUN --mount=type=bind,target=/source \
    PIP_CONSTRAINT=/source/firmware_host/addon/constraints.txt pip install --no-cache-dir '/source[wyoming,confirm,formats]'

FROM installed AS app
COPY firmware_host/addon/start.py /
CMD ["python", "/start.py", "/data"]

FROM installed AS standalone
RUN useradd --uid 10301 --home-dir /data edgesv && install -d -o edgesv -m 700 /data
USER edgesv
ENV EDGESV_STORE=/data/voices HF_HOME=/data/cache
VOLUME /data
EXPOSE 10301 10380
ENTRYPOINT ["edgesv", "wyoming", "--uri", "tcp://0.0.0.0:10301", "--page", "0.0.0.0:10380", "--confirm", "campplus"]

FROM ${STAGE:-standalone}
