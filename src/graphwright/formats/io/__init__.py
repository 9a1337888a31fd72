"""Files: protobuf, weight locations, the Hugging Face Hub, and atomic writes."""
