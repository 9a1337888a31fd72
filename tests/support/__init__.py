"""What tests share: building small models, and running them in the real runtimes."""
