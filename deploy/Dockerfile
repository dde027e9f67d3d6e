# docker build -f deploy/Dockerfile -t livepivot .
# docker build -f deploy/Dockerfile --target cuda -t livepivot:cuda .
FROM python:3.11-slim AS base
COPY pyproject.toml constraints.txt README.md LICENSE NOTICE /source/
COPY stream_worker /source/stream_worker
COPY model/highlight_model /source/model/highlight_model
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source && useradd --create-home --uid 10001 livepivot

ARG ASR_MODEL=openai/whisper-base
ENV LIVEPIVOT_CACHE=/home/livepivot/models LIVEPIVOT_ASR_MODEL=$ASR_MODEL
USER 10001
WORKDIR /home/livepivot
RUN HF_HOME=/tmp/hub livepivot fetch-models && rm -rf /tmp/hub
ENV HF_HUB_OFFLINE=1
ENTRYPOINT ["livepivot"]
CMD ["worker", "--json"]

FROM base AS cuda
USER root
# CTranslate2 is built for CUDA 12, whichever version torch brings.
RUN pip install --no-cache-dir nvidia-cublas-cu12
USER 10001
ENV LD_LIBRARY_PATH=/usr/local/lib/python3.11/site-packages/nvidia/cublas/lib LIVEPIVOT_DEVICE=cuda

FROM base AS cpu
