from replaylog.cli import main

main()
