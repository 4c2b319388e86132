"""The arrays that a kernel's author holds: tensors, tiles, their views, and masks."""
