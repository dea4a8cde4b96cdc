"""Tests in a real JupyterLab. As a package, they can share a server and a browser."""
