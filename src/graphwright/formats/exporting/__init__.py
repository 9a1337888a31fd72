"""Export code that all formats share: the target interface, lowering and fp16 checks."""
