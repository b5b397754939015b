"""PP-OCRv6 on OpenVINO: one network finds the lines, and another reads them."""

import os

# OpenVINO reports its use over the network unless this is set before it is imported.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
