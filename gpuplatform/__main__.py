from gpuplatform.cli import main

main()
