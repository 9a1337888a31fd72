"""Reports on models: inspect, verify, diff and view."""
