"""Programs that show the known failures with a driver alone. Each is run as a script."""
