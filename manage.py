#!/usr/bin/env python
from gpuplatform.cli import main

if __name__ == "__main__":
    main()
