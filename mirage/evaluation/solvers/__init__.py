"""The solvers that ship. Each is imported only when it is chosen."""
