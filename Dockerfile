FROM python:3.11-slim

# cpu, or a CUDA build of torch such as cu130 (then run with --gpus all).
ARG TORCH_BUILD=cpu
RUN pip install --no-cache-dir torch==2.13.0 --index-url https://download.pytorch.org/whl/${TORCH_BUILD}

COPY . /source
RUN pip install --no-cache-dir /source \
    && useradd --create-home --uid 1000 slotpaint \
    && install -d -o slotpaint -g slotpaint /data

# So that DINOv2 is downloaded once, and not once a container.
ENV HF_HOME=/data/huggingface
USER slotpaint
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=30s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["slotpaint", "--data-dir", "/data"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000", "--no-browser"]
