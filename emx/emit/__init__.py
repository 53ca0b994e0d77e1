"""Private. Lays a planned program out as C, CMake and a report. Decides nothing."""
