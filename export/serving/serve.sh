#!/bin/sh
# Serve a run's newest SavedModel on this computer's port 8501: sh serve.sh runs/news
# Then: curl --data @request.json localhost:8501/v1/models/tagger:predict
set -eu
versions=$(cd "${1:?name a run folder}/saved_model" && pwd)
here=$(cd "$(dirname "$0")" && pwd)
exec docker run --rm --publish 127.0.0.1:8501:8501 \
  --volume "$versions:/models/tagger:ro" --volume "$here:/config:ro" \
  tensorflow/serving \
  --model_config_file=/config/models.config \
  --enable_batching=true --batching_parameters_file=/config/batching.config
