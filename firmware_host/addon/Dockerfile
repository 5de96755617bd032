# The Supervisor builds from this folder alone, so the project's ZIP must lie in it, as edgesv.zip.
FROM python:3.14-slim

RUN --mount=type=bind,target=/addon \
    PIP_CONSTRAINT=/addon/constraints.txt pip install --no-cache-dir '/addon/edgesv.zip[wyoming,confirm,formats]'
COPY start.py /

CMD ["python", "/start.py", "/data"]
