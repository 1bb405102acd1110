"""`gpuplatform up`: the stores and the platform's processes on one machine. Nothing here imports Django."""
