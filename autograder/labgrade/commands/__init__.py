"""What each subcommand does: call the engine, and print."""
