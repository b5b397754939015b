FROM python:3.11-slim-bookworm AS build
RUN python -m venv /opt/pageline
WORKDIR /source
COPY pyproject.toml requirements.lock README.md LICENSE ./
COPY libs libs
COPY services services
COPY schemas schemas
# As a constraint, the lock pins the versions and brings no development tool. The models come
# with the rapidocr package.
RUN /opt/pageline/bin/pip install --no-cache-dir --constraint requirements.lock .

FROM python:3.11-slim-bookworm
# Debian drops old versions from its archive, so pinned ones would stop installing.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        fontconfig fonts-dejavu-core fonts-noto-cjk fonts-noto-core \
        libharfbuzz-subset0 libpango-1.0-0 libpangoft2-1.0-0 \
        tesseract-ocr tesseract-ocr-ara tesseract-ocr-eng tesseract-ocr-rus \
    && rm -rf /var/lib/apt/lists/* \
    && fc-cache --system-only \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /tmp pageline \
    && install --directory --mode 0700 --owner pageline --group pageline /var/lib/pageline
COPY --from=build /opt/pageline /opt/pageline
ENV PATH=/opt/pageline/bin:$PATH \
    PYTHONSAFEPATH=1 \
    PYTHONUNBUFFERED=1 \
    PAGELINE_STATE_DIR=/var/lib/pageline
USER 10001:10001
# The build fails unless the models have their checksums, the engines load and the fonts are there.
RUN ["pageline", "doctor", "engines", "fonts", "--language", "ara", "--language", "rus"]
EXPOSE 8080 9100
ENTRYPOINT ["pageline"]
