"""What every layer needs of the machine: the console, devices, threads and the model hub."""
