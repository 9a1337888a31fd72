"""Which values need their precision, for the rules that round differently and for `--fp16`."""
