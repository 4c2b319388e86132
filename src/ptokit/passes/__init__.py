"""A file or a folder for each pass, which says on top what holds before and after it. `pipeline` orders them."""
