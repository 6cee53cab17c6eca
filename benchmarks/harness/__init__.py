"""Running the jobs: contenders, time, memory, and the pytest plugin that gathers figures."""
