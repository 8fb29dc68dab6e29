"""The OpenCL C front end: source to a typed tree. Provisional."""
