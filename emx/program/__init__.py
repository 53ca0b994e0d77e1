"""Private. Joins the backends to the planner: a kernel call for each node, and a place for each tensor."""
