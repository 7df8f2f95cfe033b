"""A fine-tuned encoder as ONNX graphs, opened without torch or transformers. `dialoglue.packaging` writes one."""
