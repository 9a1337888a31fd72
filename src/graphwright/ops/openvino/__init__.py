"""The OpenVINO dialect: ops whose exact semantics are specific to IR."""
