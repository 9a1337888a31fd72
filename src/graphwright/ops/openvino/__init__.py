"""The OpenVINO dialect: ops whose exact meaning only IR has."""
