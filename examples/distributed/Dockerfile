FROM pytorch/pytorch:2.4.1-cuda12.1-cudnn9-runtime
# stint mounts the code and the data, so the image needs only packages.
ARG TZ=UTC
ENV PYTHONDONTWRITEBYTECODE=1 TZ=$TZ
